#include "store/state_label.h"

#include "store/codec.h"

namespace safegate::store {

void encode_label(uint64_t sequence, const Slot& slot, uint64_t ordinal, std::string& out) {
  Encoder label(out);
  label.number(sequence - slot.root);
  label.number(sequence - slot.content_owner(sequence));
  label.number(slot.state);
  label.number(slot.flags & (Slot::kTroubled | Slot::kExternal | Slot::kCountedElsewhere));
  label.number(slot.version);
  label.number(micros_of(slot.time));
  label.number(ordinal);
}

std::optional<StateLabel> decode_label(std::string_view head, uint64_t sequence) {
  Decoder in(head);
  StateLabel label;
  Slot& slot = label.slot;
  slot.root = sequence - in.number();
  slot.content_position = sequence - in.number();
  slot.state = in.choice<CopyState>(static_cast<size_t>(CopyState::document) + 1);
  slot.flags = in.number<uint8_t>();
  slot.version = in.number<uint16_t>();
  slot.time = Instant(Duration(in.number<int64_t>()));
  label.ordinal = in.number();
  label.rest = in.rest();
  return in.ok() && slot.exists() ? std::optional(label) : std::nullopt;
}

}  // namespace safegate::store
