#include "net/frames.h"

#include <algorithm>
#include <utility>

namespace safegate::net {
namespace {

constexpr char kBlockStart = '\x0B', kBlockEnd = '\x1C';
constexpr unsigned kLengthBytes = 4;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string_view take_front(std::string_view& input, size_t maximum) {
  const std::string_view front = input.substr(0, maximum);
  input.remove_prefix(front.size());
  return front;
}

}  // namespace

Result<std::string> framed(Framing framing, std::string_view message) {
  std::string frame;
  frame.reserve(message.size() + kLengthBytes);
  if (framing == Framing::mllp) {
    if (message.find(kBlockStart) != message.npos || message.find(kBlockEnd) != message.npos) {
      return Error{"it has the byte 0x0B or 0x1C, which begin and end a frame in MLLP"};
    }
    frame.append(1, kBlockStart).append(message).append({kBlockEnd, '\r'});
  } else if (framing == Framing::line) {
    if (message.ends_with('\n')) message.remove_suffix(1);
    if (message.find('\n') != message.npos) return Error{"it has more than one line, and the framing is \"line\""};
    frame.append(message).append(1, '\n');
  } else {
    if (message.size() > UINT32_MAX) return Error{"its length does not fit in four bytes"};
    for (int shift = 24; shift >= 0; shift -= 8) frame += static_cast<char>(message.size() >> shift);
    frame += message;
  }
  return frame;
}

std::optional<Frame> FrameReader::take(std::string_view& input) {
  std::optional<Frame> frame;
  while (!frame && !input.empty()) {
    frame = framing_ == Framing::line     ? step_in_line(input)
            : framing_ == Framing::length ? step_by_length(input)
            : in_frame_                   ? step_in_block(input)
                                          : step_between_blocks(input);
  }
  return frame;
}

std::optional<Frame> FrameReader::step_between_blocks(std::string_view& input) {
  const std::string_view skipped = take_front(input, input.find(kBlockStart));
  const bool is_noise = skipped.find_first_not_of(" \t\r\n\xEF\xBB\xBF") != skipped.npos;
  if (is_noise && !std::exchange(noise_reported_, true)) return Frame{Frame::Kind::noise};
  if (!take_front(input, 1).empty()) {
    in_frame_ = true;
    noise_reported_ = false;
  }
  return std::nullopt;
}

// A lone 0x1C is data: to end the frame there would cut a message short, and acknowledge it.
std::optional<Frame> FrameReader::step_in_block(std::string_view& input) {
  if (std::exchange(holds_mark_, false)) {
    if (input[0] != '\r' && input[0] != '\n') return keep({&kBlockEnd, 1});
    input.remove_prefix(1);
    return end_frame();
  }
  const std::string_view text = take_front(input, input.find(kBlockEnd));
  holds_mark_ = !take_front(input, 1).empty();
  return keep(text);
}

std::optional<Frame> FrameReader::step_in_line(std::string_view& input) {
  in_frame_ = true;
  const bool held_return = std::exchange(holds_mark_, false);
  if (input[0] == '\n') {
    input.remove_prefix(1);
    if (partial_.starts_with(kByteOrderMark)) partial_.erase(0, kByteOrderMark.size());
    const bool is_blank = partial_.empty();
    std::optional<Frame> line = end_frame();
    return is_blank ? std::nullopt : std::move(line);
  }
  if (held_return) return keep("\r");
  std::string_view text = take_front(input, input.find('\n'));
  holds_mark_ = text.ends_with('\r');
  if (holds_mark_) text.remove_suffix(1);
  return keep(text);
}

std::optional<Frame> FrameReader::step_by_length(std::string_view& input) {
  in_frame_ = true;
  if (length_bytes_read_ < kLengthBytes) {
    still_to_come_ = still_to_come_ << 8 | static_cast<uint8_t>(take_front(input, 1)[0]);
    if (++length_bytes_read_ < kLengthBytes) return std::nullopt;
    skipping_ = still_to_come_ > limit_;
    if (skipping_) return Frame{Frame::Kind::too_large};
  }
  const std::string_view bytes = take_front(input, still_to_come_);
  still_to_come_ -= bytes.size();
  if (!skipping_) partial_ += bytes;
  if (still_to_come_ > 0) return std::nullopt;
  length_bytes_read_ = 0;
  return end_frame();
}

std::optional<Frame> FrameReader::keep(std::string_view bytes) {
  if (skipping_) return std::nullopt;
  const uint64_t room = limit_ - std::min<uint64_t>(partial_.size(), limit_);
  partial_ += bytes.substr(0, room);
  if (bytes.size() <= room) return std::nullopt;
  skipping_ = true;
  return Frame{Frame::Kind::too_large, std::exchange(partial_, {})};
}

std::optional<Frame> FrameReader::end_frame() {
  in_frame_ = false;
  if (std::exchange(skipping_, false)) return std::nullopt;
  if (partial_.capacity() > 2 * partial_.size()) partial_.shrink_to_fit();
  return Frame{Frame::Kind::whole, std::exchange(partial_, {})};
}

}  // namespace safegate::net
