#include "script/pool.h"

#include <pthread.h>

#include <system_error>

#include "base/log.h"
#include "script/host.h"

namespace safegate::script {
namespace {

constexpr Duration kLongRun = 10ms;
constexpr size_t kJobsPerRing = 256;

}  // namespace

Pool::Pool(net::Loop& loop) : loop_(loop) {
  loop.each_turn([this] { return finish_jobs(); });
}

Pool::~Pool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  for (Worker& worker : workers_) worker.wake.notify_one();
  for (Worker& worker : workers_) worker.thread.join();
}

void Pool::submit(const void* script, std::unique_ptr<Job> job) {
  if (submitted_.empty()) loop_.soon(handing_over_);
  submitted_.emplace_back(script, std::move(job));
  ++jobs_out_;
}

// It comes round again for as long as jobs are out, to look for long runs. That also brings the turn in which jobs are
// finished that were done just before such a run.
void Pool::hand_over() {
  if (jobs_out_ == 0) return;
  loop_.timers().set(handing_over_, loop_.now() + kLongRun / 2);
  std::unique_lock lock(mutex_);
  for (auto& [script, job] : submitted_) {
    Line& line = lines_[script];
    line.jobs.push_back(std::move(job));
    offer_turn(script, line);
  }
  Worker* woken = turns_.empty() ? nullptr : find_worker();
  // On a single core the worker runs at once, and must not find the mutex taken.
  lock.unlock();
  if (woken != nullptr) woken->wake.notify_one();
  submitted_.clear();
}

void Pool::offer_turn(const void* script, Line& line) {
  if (line.has_turn || line.jobs.empty() || line.running >= kMostWorkersOfAScript) return;
  line.has_turn = true;
  turns_.push_back(script);
}

Pool::Worker* Pool::find_worker() {
  const Instant long_ago = now() - kLongRun;
  Worker* sleeper = nullptr;
  for (Worker& worker : workers_) {
    if (!worker.asleep && worker.busy_since > long_ago) return nullptr;
    if (worker.asleep && sleeper == nullptr) sleeper = &worker;
  }
  if (sleeper != nullptr) {
    sleeper->asleep = false;
  } else if (workers_.size() < kMostWorkers) {
    Worker& worker = workers_.emplace_back();
    try {
      worker.thread = std::thread([this, &worker] { work(worker); });
      lacks_threads_ = false;
    } catch (const std::system_error& error) {
      workers_.pop_back();
      if (!std::exchange(lacks_threads_, true)) log::error("scripts wait for a thread: {}", error.code().message());
    }
  }
  return sleeper;
}

void Pool::work(Worker& worker) {
  pthread_setname_np(pthread_self(), "scripts");
  Interpreter interpreter(bindings(), stopping_);
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (turns_.empty()) {
      worker.asleep = true;
      lock.unlock();
      loop_.doorbell().ring();
      lock.lock();
      worker.wake.wait(lock, [&] { return !worker.asleep || stopping_; });
      continue;
    }
    const void* script = turns_.front();
    turns_.pop_front();
    Line& line = lines_[script];
    std::unique_ptr<Job> job = std::move(line.jobs.front());
    line.jobs.pop_front();
    line.has_turn = false;
    ++line.running;
    offer_turn(script, line);
    worker.busy_since = now();
    const bool has_batch = done_.size() >= kJobsPerRing;

    lock.unlock();
    if (has_batch) loop_.doorbell().ring();
    job->run(interpreter);
    lock.lock();

    worker.busy_since = kNever;
    done_.push_back(std::move(job));
    has_done_.store(true, std::memory_order_relaxed);
    --line.running;
    offer_turn(script, line);
    if (line.running == 0 && line.jobs.empty()) lines_.erase(script);
  }
}

// A job leaves work for hooks that may have had their turn already, so the loop is told not to sleep.
bool Pool::finish_jobs() {
  if (!has_done_.load(std::memory_order_relaxed)) return false;
  {
    const std::lock_guard lock(mutex_);
    has_done_.store(false, std::memory_order_relaxed);
    finishing_.swap(done_);
  }
  jobs_out_ -= finishing_.size();
  for (const std::unique_ptr<Job>& job : finishing_) job->finish();
  finishing_.clear();
  return true;
}

}  // namespace safegate::script
