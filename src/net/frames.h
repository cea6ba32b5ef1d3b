#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "net/buffer_budget.h"

// How messages are marked off from each other in a stream of bytes. Any thread may call the functions.
namespace safegate::net {

enum class Framing : uint8_t { mllp, line, length };
// The names of the framings, in the order of the enum.
inline std::vector<std::string_view> framing_names() { return {"mllp", "line", "length"}; }

// Returns the message as one frame. Fails, with a clause, if the receiver would read it as more than one.
Result<std::string> framed(Framing framing, std::string_view message);

struct Frame {
  enum class Kind : uint8_t {
    whole,
    too_large,  // `bytes` is at most its beginning. The rest of it is skipped.
    noise,      // MLLP has met something other than white space between two frames, and skips it.
  };
  bool operator==(const Frame&) const = default;

  Kind kind = Kind::whole;
  std::string bytes;
};

// Cuts a stream into frames. It gives the same frames however the bytes are split, and never holds more bytes than its
// limit. Owned by one connection; call only on that connection's thread.
class FrameReader {
 public:
  FrameReader(Framing framing, uint64_t limit) : framing_(framing), limit_(limit) {}

  Framing framing() const { return framing_; }
  void set_limit(uint64_t limit) { limit_ = limit; }

  // Takes bytes off the front of `input`, up to the next frame. If it gives none, it has taken them all.
  std::optional<Frame> take(std::string_view& input);

  // Whether a frame has begun and not ended.
  bool in_frame() const { return in_frame_; }
  // The memory that the unfinished frame takes.
  uint64_t buffered() const { return allocated_by(partial_); }
  BufferBudget::Demand demand() const { return {partial_.size(), limit_}; }
  // Lets the unfinished frame take this much memory in one step.
  void reserve(uint64_t bytes) { reserve_exactly(partial_, bytes); }
  void shrink() { partial_.shrink_to_fit(); }

 private:
  std::optional<Frame> step_between_blocks(std::string_view& input);
  std::optional<Frame> step_in_block(std::string_view& input);
  std::optional<Frame> step_in_line(std::string_view& input);
  std::optional<Frame> step_by_length(std::string_view& input);
  std::optional<Frame> keep(std::string_view bytes);
  std::optional<Frame> end_frame();

  Framing framing_;
  uint64_t limit_;
  std::string partial_;
  bool in_frame_ = false;
  bool skipping_ = false;
  bool noise_reported_ = false;
  // The last byte may be the first of the two that end a frame, and only the next one can tell.
  bool holds_mark_ = false;
  unsigned length_bytes_read_ = 0;
  uint32_t still_to_come_ = 0;
};

}  // namespace safegate::net
