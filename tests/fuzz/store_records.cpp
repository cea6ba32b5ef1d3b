#include <cstdint>

#include "base/check.h"
#include "base/message_id.h"
#include "store/lanes.h"
#include "store/records.h"

// Whatever decodes must encode to bytes that decode to the same again.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace safegate;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);

  const auto state_again = [](std::string_view head, std::string& out) {
    Copy copy;
    if (!store::decode_state(head, copy)) return false;
    store::encode_state(copy, copy.id.run, out);
    return true;
  };
  const auto content_again = [](std::string_view head, std::string& out) {
    Content content;
    uint64_t run = 0;
    store::BodyCheck body;
    if (!store::decode_content(head, content, run, body)) return false;
    store::encode_content(content, run, out);
    return true;
  };
  for (const auto again : {+state_again, +content_again}) {
    std::string once;
    std::string twice;
    if (again(bytes, once)) SAFEGATE_CHECK(again(once, twice) && once == twice);
  }

  SAFEGATE_CHECK(store::decode_lane(bytes).name.destination.size() <= size);
  if (const auto id = MessageId::parse(bytes)) SAFEGATE_CHECK(MessageId::parse(id->text()) == id);
  return 0;
}
