#include "net/frames_in.h"

using namespace safegate::net;

// However the bytes are split, the same frames come out, within the limit; and a framed message is read back as one.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  constexpr uint64_t kLimit = 24;
  for (const Framing framing : {Framing::mllp, Framing::line, Framing::length}) {
    const std::vector<Frame> at_once = frames_in(bytes, framing, kLimit, size + 1);
    for (const size_t piece : {size_t{1}, 2 + size % 13})
      SAFEGATE_CHECK(frames_in(bytes, framing, kLimit, piece) == at_once);
    for (const Frame& frame : at_once) SAFEGATE_CHECK(frame.bytes.size() <= kLimit);

    const safegate::Result<std::string> wire = framed(framing, bytes);
    if (!wire) continue;
    const std::vector<Frame> read = frames_in(*wire, framing, size, wire->size());
    // A line loses its end and its byte order mark, and is skipped if that is all.
    SAFEGATE_CHECK(framing == Framing::line ? read.size() <= 1
                                            : read == std::vector<Frame>{{.bytes = std::string(bytes)}});
  }
  return 0;
}
