#include "cluster/log/frames.h"

#include <algorithm>

#include "cluster/broker/queues.h"

namespace safegate::cluster {

std::vector<Frame> split_into_frames(Frame::Kind kind, uint64_t writer, uint64_t number, std::string_view payload) {
  const auto pieces =
      static_cast<uint32_t>(std::max<size_t>((payload.size() + kLargestPublish - 1) / kLargestPublish, 1));
  std::vector<Frame> frames;
  for (uint32_t piece = 0; piece < pieces; ++piece) {
    frames.push_back(
        {kind, writer, number, piece, pieces, std::string(payload.substr(piece * kLargestPublish, kLargestPublish))});
  }
  return frames;
}

// A packet ends with its own checksum.
uint64_t checksum_of_frame(std::string_view bytes) {
  return store::from_bytes<uint64_t>(bytes.substr(bytes.size() - std::min(bytes.size(), sizeof(uint64_t))));
}

// A record that lacks a piece is dropped. That depends only on the stream, so every node drops it.
std::optional<Frame> RecordJoiner::add(Frame frame, uint64_t offset) {
  if (frame.pieces <= 1) return frame;
  const uint64_t writer = frame.writer;
  if (frame.piece == 0) {
    by_writer_[writer] = {offset, std::move(frame)};
    return std::nullopt;
  }
  const auto found = by_writer_.find(writer);
  if (found == by_writer_.end()) return std::nullopt;
  Frame& whole = found->second.frame;
  if (frame.number != whole.number || frame.piece != whole.piece + 1) return std::nullopt;
  whole.payload += frame.payload;
  if (++whole.piece + 1 < whole.pieces) return std::nullopt;
  return std::move(by_writer_.extract(found).mapped().frame);
}

uint64_t RecordJoiner::first_unfinished() const {
  uint64_t first = UINT64_MAX;
  for (const auto& [writer, unfinished] : by_writer_) first = std::min(first, unfinished.offset);
  return first;
}

}  // namespace safegate::cluster
