#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/broker/queues.h"
#include "engine/store.h"

// The queues and streams of 0.1.0, and what it wrote to them. These are plain values that any thread may use.
namespace safegate::cluster {

// A node of 0.1.0 declares this queue before all others.
inline Queue legacy_work_queue() { return {"work"}; }
// Every working node of 0.1.0 reads all of these. They have the copies with an order key or at an ordered output.
std::vector<Queue> legacy_partitions();
// Returns the other queues that hold copies, the most urgent first.
std::vector<Queue> legacy_unordered_queues();
inline Queue legacy_probe_queue() { return {"probe"}; }
// These streams have the Error Queue, the stops and the dedup keys.
std::vector<Queue> legacy_state_streams();
// These streams say what has happened to copies that are still in the queues.
std::vector<Queue> legacy_correction_streams();

struct LegacyClaim {
  engine::DedupClaim claim;
  Instant since;
};

// A message of a queue.
struct LegacyMessage {
  Copy copy;
  // When an operator last queued the copy. An earlier cancellation does not apply to it.
  WallTime revived;
  // A new message has this until a node has found out whether the key is its own.
  std::optional<LegacyClaim> claim;
  // The copy is the only one that intake published for its message.
  bool is_whole = true;
};

// An entry of a stream.
struct LegacyRecord {
  enum class Kind : uint8_t {
    mark,          // It has no effect.
    error,         // The copy has entered the Error Queue.
    retraction,    // An operator has changed the copy, so this version of it is gone.
    removal,       // An operator has deleted the message.
    change,        // An operator has stopped or started a component or a destination, or reset its counts.
    claim,         // The message asks for a dedup key. The first to ask has it.
    cancellation,  // An operator has cancelled the copies within the suffix, as of the time.
    progress,      // This is the state of a partition's first copy, without its content.
  };

  Kind kind = Kind::mark;
  uint64_t writer = 0;
  uint64_t number = 0;
  std::string component;
  WallTime time;
  uint16_t partition = 0;
  engine::ControlChange::Kind change = engine::ControlChange::Kind::stop;
  LegacyMessage message;
};

std::optional<LegacyMessage> decode_legacy_message(std::string_view bytes, ClockReading now);
std::optional<LegacyRecord> decode_legacy_record(std::string_view bytes, ClockReading now);
std::string encode_legacy_mark(uint64_t writer, uint64_t number, ClockReading now);

}  // namespace safegate::cluster
