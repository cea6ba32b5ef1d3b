#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "cluster/work/replica_link.h"

namespace safegate::cluster {

// Stores a shard's new messages: in batches in the work queues, or in the log if they must wait or the queues do not
// take them. It answers the scheduler's commits in order. The WorkStore owns it; call it only on that shard's thread.
class WorkPublisher {
 public:
  // `first_id` is the first new message's. `on_answer` is called when take_answer() has one more.
  WorkPublisher(const LoopContext& context, ReplicaLink& link, const MessageId& first_id, Done on_answer)
      : context_(context),
        link_(link),
        next_id_(first_id),
        next_queue_(first_id.sequence),
        on_answer_(std::move(on_answer)) {}

  // Stores the batch's accepts. Its other mutations must have their results.
  void commit(std::unique_ptr<engine::WriteBatch> batch, const std::function<bool(const Message&)>& must_wait);
  bool has_answer() const { return !open_.empty() && open_.front()->parts_left == 0; }
  std::unique_ptr<engine::WriteBatch> take_answer();

  // The work queues are used only between these two.
  void on_connected() { is_connected_ = true; }
  void on_disconnected();

  MessageId take_id();
  // Whether the broker has taken the message so lately that it may not have passed it on yet.
  bool has_just_published(const MessageId& id) const;

 private:
  struct OpenCommit {
    // This is null once the commit has been answered.
    std::unique_ptr<engine::WriteBatch> batch;
    Instant began;
    size_t parts_left = 1;
  };

  // Some of a commit's messages, which travel together.
  struct Part {
    std::shared_ptr<OpenCommit> commit;
    std::vector<size_t> mutations;
    std::vector<Message> messages;
    uint64_t bytes = 0;
  };

  // The sequences of a batch's first and last messages, and when it stops counting as just published.
  struct Published {
    uint64_t first;
    uint64_t last;
    Instant until;
  };

  std::optional<Queue> choose_queue();
  void note_published(const Part& part);
  void publish(Part part);
  void write_to_log(Part part);
  void end_part(OpenCommit& commit);
  void time_out();

  const LoopContext& context_;
  ReplicaLink& link_;
  MessageId next_id_;
  uint64_t next_queue_;
  const Done on_answer_;
  bool is_connected_ = false;
  std::deque<std::shared_ptr<OpenCommit>> open_;
  std::map<uint64_t, Part> unconfirmed_;
  std::deque<Published> published_;
  uint64_t last_publish_ = 0;
  Timer timing_out_{[this] { time_out(); }};
};

}  // namespace safegate::cluster
