#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

// Fields of an HL7 version 2 message, whose segments may end in CR, LF or both. A path is such as PID-5, PID-5.1,
// PID-3[2].4.1 or OBX[3]-5. All numbers start at 1, and a segment or repetition without one is the first.
namespace safegate::hl7 {

// Nothing if the message ends before that place. A part that has parts of its own comes as it is written; any other has
// its escapes undone.
Result<std::optional<std::string>> get_field(std::string_view message, std::string_view path);

// The message with that part replaced, and all its other bytes as they were. Delimiters and line ends in the value are
// escaped. Missing fields are added, as is the next segment of a name.
Result<std::string> set_field(std::string_view message, std::string_view path, std::string_view value);

// The ACK for a message, in its delimiters, with its sender and receiver swapped. It can be made for any bytes, and has
// no control character but the CR that ends each segment.
std::string acknowledgement(std::string_view message, std::string_view code, std::string_view text,
                            std::string_view control_id, WallTime time);

}  // namespace safegate::hl7
