#include <algorithm>

#include "message/hl7.h"
#include "net/frames.h"

using namespace safegate;

// Any bytes get an acknowledgement that every framing can carry, and from which tracking reads the message's own id.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view message(reinterpret_cast<const char*>(data), size);
  const std::string ack = hl7::acknowledgement(message, "AR", "a|^~\\&\r\n", "1", {});
  SAFEGATE_CHECK(net::framed(net::Framing::mllp, ack) && net::framed(net::Framing::line, ack));
  SAFEGATE_CHECK(*hl7::get_field(ack, "MSA-1") == "AR" && *hl7::get_field(ack, "MSA-3") == "a|^~\\&\r\n");
  SAFEGATE_CHECK(*hl7::get_field(ack, "MSH-10") == "1");

  const Result<std::optional<std::string>> id = hl7::get_field(message, "MSH-10");
  // An acknowledgement repeats no control character, and only so much of a field.
  const bool is_plain =
      size < 1000 && std::ranges::none_of(message, [](unsigned char c) { return c < ' ' && c != '\r'; });
  if (id && *id && is_plain) SAFEGATE_CHECK(*hl7::get_field(ack, "MSA-2") == *id);
  return 0;
}
