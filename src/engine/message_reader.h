#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "engine/destination.h"
#include "engine/search_filter.h"
#include "message/message.h"

// The interface for reading stored messages and counts on behalf of operators, and the plain values that it returns.
namespace safegate::engine {

// How much of a message's content to read. An excerpt is the first kExcerptSize bytes of a body.
enum class ReadDepth : uint8_t { without_bodies, whole, excerpts };

struct SearchPage {
  // The time that a message is listed by, and the cursor that goes on after it.
  struct Position {
    WallTime time;
    std::string after;
  };

  // The messages of which the filter selects a copy, with all their copies, and with excerpts in place of their bodies.
  std::vector<Message> messages;
  // One position for each message, if the reader's pages can be merged with those of others.
  std::vector<Position> positions;
  // The cursor of the next page. It is empty on the last page.
  std::string next;
};

struct ComponentTotals {
  uint64_t queued = 0;
  // These three count from the last reset.
  uint64_t sent = 0;
  uint64_t errors = 0;
  uint64_t failed_since_reset = 0;
  // These two are never reset.
  uint64_t sent_total = 0;
  uint64_t failed_total = 0;
  // The messages that are in the component's Failed Queue and Failed Archive.
  uint64_t failed_queue = 0;
  uint64_t failed_archive = 0;
  // The messages that an input has received. It is never reset.
  uint64_t received = 0;
};

struct SenderTotals {
  // The sender's copies that are pending, and those in the Error Queue.
  uint64_t pending = 0;
  uint64_t errors = 0;
  // The size of those copies, which `max_stored` limits.
  uint64_t stored_bytes = 0;
  // The messages that have been accepted from the sender. It is never reset.
  uint64_t received = 0;
};

struct Totals {
  // Messages that are stored now. `finished` includes the cancelled and discarded ones too.
  uint64_t pending = 0;
  uint64_t error = 0;
  uint64_t finished = 0;
  // Messages that storage.error_retention has ever removed.
  uint64_t errors_expired = 0;
  uint64_t used_bytes = 0;
  uint64_t file_bytes = 0;
  uint64_t history_bytes = 0;

  // When the oldest pending message arrived.
  std::optional<WallTime> oldest_pending;
  // A component that has never had a message is missing.
  std::map<std::string, ComponentTotals, std::less<>> components;
  // A named sender that has never had a message is missing.
  std::map<std::string, SenderTotals, std::less<>> senders;
};

// What one sender has waiting at one output, attempts in flight included.
struct OutputBacklog {
  void add(const OutputBacklog& other) {
    copies += other.copies;
    oldest_arrival = std::min(oldest_arrival, other.oldest_arrival);
    if (!other.last_failure || (last_failure && last_failure->time > other.last_failure->time)) return;
    last_failure = other.last_failure;
    failing_copy = other.failing_copy;
  }

  std::string output;
  uint64_t copies = 0;
  WallTime oldest_arrival = WallTime::max();
  // Among the oldest copies of the output's lanes, the one whose attempt failed last, and that attempt.
  std::string failing_copy;
  std::optional<Event> last_failure;
  // The sender is empty for the anonymous ones.
  std::string sender;
};

// The copies that one component put in the Error Queue for one sender and one cause, and with one status.
struct ErrorGroup {
  std::string component;
  Cause cause = Cause::none;
  uint64_t copies = 0;
  WallTime first_failure = WallTime::max();
  WallTime last_failure;
  // The ErrorDetail of the last failure.
  std::string detail;
  // The receiver's status, or zero if it did not answer.
  uint16_t status = 0;
  // The copies' named sender, if they have one.
  std::string sender;
};

// Reads stored messages. The Gateway owns the reader of the data folder. The calls wait for the disk, so any thread but
// a shard's may call, several at once.
class MessageReader {
 public:
  virtual ~MessageReader() = default;

  virtual std::optional<Message> find(const MessageId& id, ReadDepth depth) const = 0;
  // Stops at `limit` messages or after `time_budget`, whichever is first. It fails on a cursor that is not its own,
  // and throws if a store cannot be read.
  virtual Result<SearchPage> search(const SearchFilter& filter, std::string_view cursor, size_t limit,
                                    Duration time_budget) const = 0;
  virtual Totals totals() const = 0;
  // Returns the rows of the keys in the range, in the order of those keys. It reads a key for each copy in them.
  virtual std::vector<Backlog> backlogs(BacklogOrder order, const KeyRange& range) const = 0;
  // This reads the slot of each pending copy.
  virtual std::vector<OutputBacklog> output_backlogs() const = 0;
  // This reads each key of the Error Queue's index.
  virtual std::vector<ErrorGroup> error_groups() const = 0;
};

}  // namespace safegate::engine
