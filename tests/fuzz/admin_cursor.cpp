#include "store/codec.h"
#include "store/search_cursor.h"

using namespace safegate;

// Any text is safe to read as a cursor, and any positions come back from theirs, for their own filter alone.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto read = store::read_search_cursor({}, text);
  SAFEGATE_CHECK(!read || read->size() <= MessageId::kMaxStores);

  std::vector<store::SearchPosition> positions;
  for (store::Decoder in(text); !in.at_end() && positions.size() < MessageId::kMaxStores;) {
    positions.push_back({WallTime(Duration(in.signed_number())), in.number()});
  }
  const std::string cursor = store::write_search_cursor({}, positions);
  SAFEGATE_CHECK(store::read_search_cursor({}, cursor) == positions);
  SAFEGATE_CHECK(!store::read_search_cursor({.state = MessageState::pending}, cursor));
  return 0;
}
