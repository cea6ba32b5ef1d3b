#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/wire_format.h"

// What a stream of the log holds, and how a large record passes through it in pieces. Any thread may use these.
namespace safegate::cluster {

// One message in a stream of the log.
struct Frame {
  // The numbers are stored, so add new ones at the end.
  enum class Kind : uint8_t {
    mark,    // Has no effect. When its writer reads it, that has read all before it.
    record,  // Carries a record, or a piece of one.
    seal,    // Ends its generation. Nothing after it counts.
    end,     // Ends a snapshot.
  };

  Kind kind = Kind::mark;
  // A process recognises its own frames by these two.
  uint64_t writer = 0;
  uint64_t number = 0;
  uint32_t piece = 0;
  uint32_t pieces = 1;
  std::string payload;
};

void fields(auto& io, Frame& frame) {
  io(frame.kind, frame.writer, frame.number, frame.piece, frame.pieces, frame.payload);
}

std::vector<Frame> split_into_frames(Frame::Kind kind, uint64_t writer, uint64_t number, std::string_view payload);
uint64_t checksum_of_frame(std::string_view bytes);

// Joins the pieces of the records in one stream. Those of different writers may alternate.
class RecordJoiner {
 public:
  // Returns the whole, if this frame completes it.
  std::optional<Frame> add(Frame frame, uint64_t offset);
  // Returns the offset of the first piece that is kept, or UINT64_MAX.
  uint64_t first_unfinished() const;

 private:
  struct Unfinished {
    uint64_t offset = 0;
    Frame frame;
  };

  std::map<uint64_t, Unfinished> by_writer_;
};

}  // namespace safegate::cluster
