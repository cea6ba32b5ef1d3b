#pragma once

#include "net/frames.h"

namespace safegate::net {

// What a reader makes of bytes that come `piece` at a time.
inline std::vector<Frame> frames_in(std::string_view bytes, Framing framing, uint64_t limit, size_t piece) {
  std::vector<Frame> frames;
  FrameReader reader(framing, limit);
  for (size_t at = 0; at < bytes.size(); at += piece) {
    std::string_view input = bytes.substr(at, piece);
    while (std::optional<Frame> frame = reader.take(input)) frames.push_back(std::move(*frame));
    SAFEGATE_CHECK(input.empty());
  }
  return frames;
}

}  // namespace safegate::net
