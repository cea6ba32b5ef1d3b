#include "base/message_id.h"

#include <charconv>

#include "base/text.h"

namespace safegate {
namespace {

constexpr std::string_view kIdPrefix = "safe-";
constexpr size_t kRunDigits = 16, kStoreDigits = 3, kSequenceDigits = 12;

char* put_digits(char* out, uint64_t number, size_t digits) {
  for (size_t i = digits; i-- > 0; number >>= 4) out[i] = "0123456789abcdef"[number & 15];
  return out + digits;
}

template <typename Number>
bool take_digits(std::string_view& text, size_t digits, Number& number) {
  const char* end = text.data() + digits;
  const bool whole = std::from_chars(text.data(), end, number, 16).ptr == end;
  text.remove_prefix(digits);
  return whole;
}

}  // namespace

void MessageId::append_to(std::string& text) const {
  char id[kTextSize];
  char* out = id + kIdPrefix.copy(id, kIdPrefix.size());
  put_digits(put_digits(put_digits(out, run, kRunDigits), store, kStoreDigits), sequence, kSequenceDigits);
  text.append(id, kTextSize);
}

std::string MessageId::text() const {
  std::string text;
  append_to(text);
  return text;
}

std::optional<MessageId> MessageId::parse(std::string_view text) {
  if (text.size() < kTextSize || !starts_with_ignoring_case(text, kIdPrefix)) return std::nullopt;
  text.remove_prefix(kIdPrefix.size());
  MessageId id;
  const bool read = take_digits(text, kRunDigits, id.run) && take_digits(text, kStoreDigits, id.store) &&
                    take_digits(text, kSequenceDigits, id.sequence);
  if (!read || !(text.empty() || text.starts_with('-'))) return std::nullopt;
  return id;
}

}  // namespace safegate
