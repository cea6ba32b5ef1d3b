#include "cluster/work/work_publisher.h"

#include <algorithm>

namespace safegate::cluster {
namespace {

// The broker's cost is for each of its messages, so a batch spreads it. But a crash repeats the whole of one.
constexpr size_t kMessagesPerBatch = 128;
constexpr uint64_t kBytesPerBatch = 256 * kKiB;
// After this, senders get 503. Their messages may still be delivered, as after any answer that is lost.
constexpr Duration kPublishTimeout = 5s;
constexpr Duration kLongestTransit = 1s;

}  // namespace

MessageId WorkPublisher::take_id() {
  const MessageId id = next_id_;
  ++next_id_.sequence;
  return id;
}

void WorkPublisher::commit(std::unique_ptr<engine::WriteBatch> batch,
                           const std::function<bool(const Message&)>& must_wait) {
  const auto commit = open_.emplace_back(std::make_shared<OpenCommit>(OpenCommit{std::move(batch), context_.now()}));
  const bool is_ready = link_.status().why_not_ready.load() == nullptr;
  Part for_queue{commit}, for_log{commit};
  for (size_t index = 0; index < commit->batch->mutations.size(); ++index) {
    engine::Mutation& mutation = commit->batch->mutations[index];
    if (mutation.kind != engine::Mutation::Kind::accept) continue;
    const bool is_full = !link_.has_room_for(mutation.copy->content->size());
    mutation.commit_result = is_full ? engine::CommitResult::full : engine::CommitResult::unavailable;
    if (is_full || !is_ready) continue;
    mutation.copy->id = take_id();
    Message message = message_of(mutation, mutation.copy->id);
    for (Copy& copy : message.copies) copy.held = false;
    const uint64_t bytes = weight_of(message);
    Part& part = bytes > kLargestPublish || must_wait(message) ? for_log : for_queue;
    part.mutations.push_back(index);
    part.messages.push_back(std::move(message));
    part.bytes += bytes;
    if (for_queue.messages.size() >= kMessagesPerBatch || for_queue.bytes >= kBytesPerBatch)
      publish(std::exchange(for_queue, {commit}));
  }
  if (!for_queue.messages.empty()) publish(std::move(for_queue));
  if (!for_log.messages.empty()) write_to_log(std::move(for_log));
  end_part(*commit);
}

std::optional<Queue> WorkPublisher::choose_queue() {
  if (!is_connected_ || context_.broker.trouble() || !link_.status().may_use_work_queues) return std::nullopt;
  for (size_t tries = 0; tries < kWorkQueues; ++tries) {
    Queue queue = work_queue(next_queue_++ % kWorkQueues);
    if (!context_.broker.is_refusing(queue)) return queue;
  }
  return std::nullopt;
}

void WorkPublisher::publish(Part part) {
  const std::optional<Queue> queue = choose_queue();
  if (!queue) return write_to_log(std::move(part));
  ++part.commit->parts_left;
  if (!timing_out_.armed()) context_.timers.set(timing_out_, context_.now() + kPublishTimeout);
  const std::string bytes = pack_batch(context_.codec, part.messages);
  unconfirmed_[++last_publish_] = std::move(part);
  context_.broker.publish(*queue, bytes, [this, number = last_publish_, key = queue->key](Broker::Confirmation answer) {
    // Ending the session sends the part to the log, and has the queue declared again.
    if (answer == Broker::Confirmation::no_queue)
      return context_.broker.fail("The broker's queue " + key + " is gone.");
    auto entry = unconfirmed_.extract(number);
    if (!entry) return;
    const std::shared_ptr<OpenCommit> commit = entry.mapped().commit;
    if (answer == Broker::Confirmation::refused) {
      write_to_log(std::move(entry.mapped()));
    } else {
      note_published(entry.mapped());
      for (const size_t index : entry.mapped().mutations) {
        engine::Mutation& mutation = commit->batch->mutations[index];
        mutation.commit_result = engine::CommitResult::stored;
        link_.history().count(mutation);
      }
    }
    end_part(*commit);
  });
}

void WorkPublisher::note_published(const Part& part) {
  const Instant now = context_.now();
  while (!published_.empty() && published_.front().until <= now) published_.pop_front();
  published_.push_back(
      {part.messages.front().root().id.sequence, part.messages.back().root().id.sequence, now + kLongestTransit});
}

bool WorkPublisher::has_just_published(const MessageId& id) const {
  return std::ranges::any_of(published_, [&, now = context_.now()](const Published& each) {
    return now < each.until && each.first <= id.sequence && id.sequence <= each.last;
  });
}

void WorkPublisher::write_to_log(Part part) {
  ++part.commit->parts_left;
  std::vector<Entry> entries;
  for (size_t i = 0; i < part.messages.size(); ++i) {
    entries.emplace_back(Accept{.message = std::move(part.messages[i]),
                                .inputs = part.commit->batch->mutations[part.mutations[i]].inputs});
  }
  link_.propose(std::move(entries), [this, commit = part.commit, mutations = std::move(part.mutations)](
                                        const std::optional<std::vector<EntryResult>>& results) {
    for (size_t i = 0; results && i < mutations.size(); ++i)
      commit->batch->mutations[mutations[i]].commit_result = (*results)[i].result;
    end_part(*commit);
  });
}

// A message that the broker has taken after all then comes twice with one id, where a sender's repeat would have
// another.
void WorkPublisher::on_disconnected() {
  is_connected_ = false;
  for (auto& [number, part] : std::exchange(unconfirmed_, {})) {
    const std::shared_ptr<OpenCommit> commit = part.commit;
    write_to_log(std::move(part));
    end_part(*commit);
  }
}

void WorkPublisher::time_out() {
  while (!unconfirmed_.empty()) {
    const std::shared_ptr<OpenCommit> commit = unconfirmed_.begin()->second.commit;
    if (context_.now() < commit->began + kPublishTimeout)
      return context_.timers.set(timing_out_, commit->began + kPublishTimeout);
    unconfirmed_.erase(unconfirmed_.begin());
    end_part(*commit);
  }
}

void WorkPublisher::end_part(OpenCommit& commit) {
  if (--commit.parts_left == 0) on_answer_();
}

std::unique_ptr<engine::WriteBatch> WorkPublisher::take_answer() {
  const std::shared_ptr<OpenCommit> commit = std::move(open_.front());
  open_.pop_front();
  commit->batch->written = true;
  commit->batch->took = context_.now() - commit->began;
  // The scheduler gets every copy by a fetch, whichever node it came from.
  for (engine::Mutation& mutation : commit->batch->mutations)
    mutation.each_copy([](const std::unique_ptr<Copy>& copy) { copy->handle.awaits_predecessor = true; });
  return std::move(commit->batch);
}

}  // namespace safegate::cluster
