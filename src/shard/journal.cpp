#include "shard/journal.h"

namespace safegate::shard {
namespace {

constexpr Duration kLinger = 2ms, kFullDiskRetry = 100ms;

}  // namespace

Journal::Journal(engine::Store& store, TimerWheel& timers, engine::ShardMetrics& metrics)
    : store_(store), timers_(timers), metrics_(metrics) {}

void Journal::add(engine::Step&& step, Note note, bool is_awaited, Instant now) {
  if (step.kind == engine::Step::Kind::accept) ++open_accepts_;
  open_.batch->steps.push_back(std::move(step));
  open_.notes.push_back(note);
  due_ |= is_awaited;
  if (!due_ && !linger_.armed()) timers_.set(linger_, now + kLinger);
}

void Journal::add(engine::Switch change) {
  open_.batch->switches.push_back(std::move(change));
  due_ = true;
}

void Journal::commit() {
  closed_.batch->steps.clear();
  closed_.batch->switches.clear();
  closed_.notes.clear();
  std::swap(open_, closed_);
  open_accepts_ = 0;
  committing_ = true;
  due_ = false;
  linger_.cancel();
  store_.commit(std::move(closed_.batch));
}

Journal::Entries& Journal::settle(std::unique_ptr<engine::Batch> batch, Instant now) {
  committing_ = false;
  cannot_write_ = !batch->written;
  closed_.batch = std::move(batch);
  if (cannot_write_) {
    metrics_.failed_commits.add();
    keep_for_retry(now);
  } else {
    metrics_.commit_steps.record(closed_.batch->steps.size());
    metrics_.commit_microseconds.record(closed_.batch->took.count());
  }
  return closed_;
}

void Journal::keep_for_retry(Instant now) {
  Entries kept;
  Entries settled;
  const auto move_step = [](Entries& from, size_t index, Entries& to) {
    to.batch->steps.push_back(std::move(from.batch->steps[index]));
    to.notes.push_back(from.notes[index]);
  };
  for (size_t i = 0; i < closed_.notes.size(); ++i) {
    const engine::Step& step = closed_.batch->steps[i];
    move_step(closed_, i, step.verdict == engine::Verdict::full && step.waiter == nullptr ? kept : settled);
  }
  for (size_t i = 0; i < open_.notes.size(); ++i) move_step(open_, i, kept);
  kept.batch->switches = std::move(open_.batch->switches);
  settled.batch->switches = std::move(closed_.batch->switches);
  open_ = std::move(kept);
  closed_ = std::move(settled);
  due_ = !open_.batch->empty();
  timers_.set(retry_, now + kFullDiskRetry);
}

}  // namespace safegate::shard
