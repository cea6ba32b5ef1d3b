#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "cluster/import/checkpoint.h"

namespace safegate::cluster {

// Moves what one queue or stream holds into the log, in its order. It has one record under way at a time, and
// acknowledges a message once that has been applied. An importer owns it; call it only on the first shard's thread.
class Transfer {
 public:
  struct Source {
    Queue queue;
    // Adds the entries that stand for a message. If it fails, so does the transfer.
    std::function<Status(std::string&&, std::vector<Entry>&)> convert;
    // A queue's transfer ends after this many messages, or when no more come.
    uint64_t messages = 0;
    // AMQP does not tell where a stream ends, so these bytes are written to it. Its transfer ends when they come back.
    std::string mark;
    // The transfer of this stream goes on past its end.
    bool is_endless = false;
    // If this is set, it has the stream's position in place of the checkpoint.
    StreamPosition* position = nullptr;
  };

  // The checkpoint must outlive it.
  Transfer(const LoopContext& context, Checkpoint& checkpoint) : context_(context), checkpoint_(checkpoint) {}

  // The queue must exist, and the checkpoint must be loaded. `done` gets false if the transfer was cut short.
  void start(Source source, std::function<void(bool)> done);
  // Call this about ten times a second.
  void tick();
  // Ends the transfer without a callback. The broker takes back what has not been acknowledged.
  void stop();

 private:
  void open();
  void write_mark();
  void on_delivery(Broker::Delivery&& delivery);
  void commit_next();
  void on_committed(const std::vector<uint64_t>& tags, const StreamPosition& after);
  void end(bool is_complete);

  const LoopContext& context_;
  Checkpoint& checkpoint_;
  Source source_;
  std::function<void(bool)> done_;
  // The reader is zero while no transfer is under way.
  Broker::Reader reader_ = 0;
  uint16_t window_ = 0;
  std::deque<Broker::Delivery> waiting_;
  uint64_t waiting_bytes_ = 0;
  bool is_committing_ = false;
  // The reader has been closed, since its window was too wide.
  bool must_reopen_ = false;
  bool has_reached_end_ = false;
  // When the broker last sent a message, or was asked for one.
  Instant last_sign_;
  StreamPosition position_;
  // The stream has shown that it is the one to which the position belongs.
  bool is_verified_ = false;
  uint64_t unsaved_entries_ = 0;
  Timer committing_{[this] { commit_next(); }};
};

}  // namespace safegate::cluster
