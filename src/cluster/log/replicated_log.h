#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/result.h"
#include "cluster/context.h"
#include "cluster/log/frames.h"
#include "cluster/log/log_index.h"

namespace safegate::cluster {

// How far a node has read. It is stored as it lies in memory.
struct LogPosition {
  uint64_t epoch = 0;
  uint64_t generation = 0;
  // The generation's snapshot has not been read to its end, so the other members say nothing.
  uint64_t is_loading = 0;
  // The offset after the last frame that was read, and that frame's checksum.
  uint64_t next = 0;
  uint64_t checksum = 0;
  // Reading resumes here, which is at that last frame, or at the first piece of a record that is not yet whole.
  uint64_t resume_from = 0;
  // The bytes of the generation so far.
  uint64_t bytes = 0;
};

// The one sequence of records that every node reads. AMQP cannot trim a stream, so the log is a series of them, its
// generations. A seal ends each, and a snapshot stands for all before it. RabbitMQ does not sync a stream, so it can
// lose a log's end. A node that finds that begins a new epoch, into which all nodes put what they have.
//
// The Replica owns it; call it only on that loop's thread.
class ReplicatedLog {
 public:
  struct Record {
    // The number that the writing process drew at its start.
    uint64_t writer = 0;
    // What post() returned, if this process still awaits the record, and otherwise zero.
    uint64_t own_number = 0;
    std::string payload;
    LogPosition after;
  };

  class Listener {
   public:
    // The node cannot go on from its position, and the records of a snapshot follow.
    virtual void on_restore(const LogPosition& position) = 0;
    // If this fails, the session ends, and the record comes again.
    virtual Status on_record(Record&& record) = 0;
    // A generation begins, after a snapshot or a seal.
    virtual void on_generation(const LogPosition& position, bool is_own_seal) = 0;
    virtual void on_caught_up() = 0;
    // The node is no longer caught up, and what it has posted may or may not come.
    virtual void on_interrupted() = 0;

   protected:
    ~Listener() = default;
  };

  ReplicatedLog(const LoopContext& context, uint64_t run, const LogPosition& position, Listener& listener);

  void on_connected();
  void on_disconnected();
  void pause(bool paused);
  // Makes the node read the latest snapshot, and all that follows it.
  void restore();

  bool is_caught_up() const { return is_caught_up_; }
  const LogPosition& position() const { return position_; }
  LogIndex& index() { return index_; }

  // Call the following only while it is caught up. Records come back in the order of their numbers, if they do.
  uint64_t post(std::string payload) { return post(Frame::Kind::record, std::move(payload)); }
  // The record is not posted again after a seal, and is not recognised if it comes.
  void forget(uint64_t number) { posted_.erase(number); }
  // The streams of the next generation must exist.
  void seal() { post(Frame::Kind::seal, {}); }
  // Adds a frame to a generation's snapshot. Its last is of the kind `end`.
  void write_snapshot(uint64_t generation, Frame::Kind kind, std::string_view payload, Done done);
  // Erases the streams of earlier epochs. Call it once the present one has all that this node had.
  void erase_former_epochs();

 private:
  struct Posted {
    Frame::Kind kind;
    std::string payload;
    // The newest generation of which the index told when this was first posted.
    uint64_t newest;
  };

  void interrupt();
  void restart();
  void give_up_on_epoch(std::string_view why);
  void on_index_synced();
  void on_index_changed(const LogState& before);
  void begin_epoch();
  void remember_own_epoch();
  void open();
  void on_frame(Broker::Delivery&& delivery);
  bool continues_position(const Broker::Delivery& delivery, uint64_t checksum);
  void take(Frame&& frame, const LogPosition& after);
  void begin_generation(uint64_t generation, bool is_own_seal);
  uint64_t post(Frame::Kind kind, std::string payload);
  void publish(uint64_t number, const Posted& posted);
  void publish(const Queue& stream, Frame::Kind kind, uint64_t number, std::string_view payload, Done done);
  Queue stream() const;
  void watch();

  const LoopContext& context_;
  const uint64_t run_;
  Listener& listener_;
  LogIndex index_;
  LogPosition position_;
  // This rises with each opening of a stream, so that answers to an earlier one are ignored.
  uint64_t opening_ = 0;
  // The reader is zero while no stream is open.
  Broker::Reader reader_ = 0;
  bool is_synced_ = false;
  bool is_caught_up_ = false;
  bool is_paused_ = false;
  // The offset of the last frame of this opening, and whether the one before `position_.next` has been met.
  std::optional<uint64_t> last_offset_;
  bool is_verified_ = false;
  bool reads_from_start_ = false;
  RecordJoiner joiner_;
  std::map<uint64_t, Posted> posted_;
  uint64_t last_number_ = 0;
  uint64_t last_confirmed_ = 0;
  Instant last_sign_;
  // The index as it was when its streams turned out to be unusable.
  std::optional<LogState> unusable_;
  std::string_view why_unusable_;
  uint64_t begun_epoch_ = 0;
  std::vector<LogState> former_epochs_;
  Timer watching_{[this] { watch(); }};
};

}  // namespace safegate::cluster
