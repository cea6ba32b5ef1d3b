#include "app/late_failure_writer.h"

#include <pthread.h>

#include "base/log.h"

namespace safegate::app {
namespace {

constexpr Duration kLateFailurePause = 100ms;
constexpr int kMaxLooksWithoutPause = 8;

// The detail is left out, since a receiver's words may name a patient.
void log_unstored(const engine::LateFailure& failure, std::string_view why) {
  log::error("message {} failed at output {} after it counted as sent ({}), and that is not stored, since {}",
             failure.copy.id.text(), failure.copy.output, name_of(failure.cause), why);
}

}  // namespace

void LateFailureWriter::add(engine::LateFailure failure) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return log_unstored(failure, "the gateway is stopping");
  waiting_.push_back(std::move(failure));
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  changed_.notify_one();
}

void LateFailureWriter::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void LateFailureWriter::run() {
  pthread_setname_np(pthread_self(), "late-failures");
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const engine::LateFailure failure = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    if (const Status written = write(failure); !written) log_unstored(failure, written.error().message);
  }
}

Status LateFailureWriter::write(const engine::LateFailure& failure) {
  const MessageId& id = failure.copy.id;
  for (int looks = 1;; ++looks) {
    const std::optional<Message> message = executor_.find_to_change(id, engine::ReadDepth::whole);
    std::optional<engine::Mutation> mutation;
    if (message) mutation = engine::fail_late(*control_.graph(), *message, failure, Clock().read());
    if (!mutation) return Error{"the message is no longer kept"};
    const engine::CommitResult commit_result = executor_.commit(std::move(*mutation));
    if (commit_result == engine::CommitResult::stored) return Ok{};
    const bool is_worth_repeating_now =
        commit_result == engine::CommitResult::conflict && looks < kMaxLooksWithoutPause;
    if (!is_worth_repeating_now && !pause()) return Error{"the gateway is stopping and cannot write"};
  }
}

bool LateFailureWriter::pause() {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, kLateFailurePause, [this] { return stopping_; });
}

}  // namespace safegate::app
