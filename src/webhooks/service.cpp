#include "webhooks/service.h"

#include "store/locker_retention.h"

namespace safegate::webhooks {
namespace {

constexpr size_t kPortalRatesRemembered = 4096, kPortalCallsPerApplication = 32;
constexpr std::chrono::nanoseconds kPortalSpacing = 50ms;

struct PoolWork final : ThreadPool::Task {
  explicit PoolWork(std::function<void()> given) : work(std::move(given)) {}
  void execute(ThreadPool::ThreadState* /*state*/) override { work(); }

  std::function<void()> work;
};

}  // namespace

Duration Environment::history_at(const config::Component& input) const {
  return storage.lockers ? storage.lockers->at(input.name, {}).history : storage.history;
}

// The work that waits for the first two pools is bounded by ingress.max_buffered, and by the attempts in flight.
Service::Service(Dependencies deps)
    : deps_(std::move(deps)),
      catalog_({deps_.folder, deps_.commit, deps_.is_full, deps_.await_peers,
                [this](const std::string& key) { tasks_.add(key); }}),
      messages_({.name = "webhook-lookup", .max_threads = 4, .max_threads_per_key = 2}),
      api_({.name = "webhook-api", .max_threads = 16, .max_threads_per_key = 8}),
      portal_({.name = "webhook-portal", .max_threads = 4, .max_threads_per_key = 1, .max_waiting = 1024}) {}

void Service::configure(Environment environment) {
  auto shared = std::make_shared<const Environment>(std::move(environment));
  const std::lock_guard lock(mutex_);
  environment_ = std::move(shared);
}

std::shared_ptr<const Environment> Service::environment() const {
  const std::lock_guard lock(mutex_);
  return environment_;
}

void Service::on_documents_changed(const std::vector<std::string>& keys) {
  for (const std::string& key : keys) catalog_.on_changed(key);
  if (!keys.empty()) return;
  catalog_.forget_applications();
  tasks_.resume();
}

void Service::catch_up() const {
  if (!deps_.catch_up()) throw ApiError(503, "This node is out of touch with its cluster. Make the call again.");
}

std::vector<engine::CommitResult> Service::commit(std::vector<engine::Mutation> mutations) const {
  std::vector<engine::CommitResult> results = deps_.commit(std::move(mutations));
  for (const engine::CommitResult result : results) {
    if (result != engine::CommitResult::stored && result != engine::CommitResult::conflict) throw not_stored(result);
  }
  return results;
}

void Service::stop() {
  stopping_ = true;
  for (ThreadPool* pool : {&portal_, &api_, &messages_}) pool->stop();
  tasks_.stop();
  monitor_.stop();
}

bool Service::run(Pool pool, std::string_view caller, std::function<void()> work) {
  const size_t key = TextHash()(caller);
  if (pool != Pool::portal)
    return (pool == Pool::messages ? messages_ : api_).submit(key, std::make_unique<PoolWork>(std::move(work)));
  const auto count = [this, key](int change) {
    const std::lock_guard lock(mutex_);
    const size_t calls = portal_calls_[key] += change;
    if (calls == 0) portal_calls_.erase(key);
    return calls;
  };
  const auto counted = [count, work = std::move(work)] {
    work();
    count(-1);
  };
  const bool is_queued =
      count(1) <= kPortalCallsPerApplication && portal_.submit(key, std::make_unique<PoolWork>(counted));
  if (!is_queued) count(-1);
  return is_queued;
}

bool Service::admit_portal_change(std::string_view application) {
  const std::lock_guard lock(mutex_);
  if (portal_rates_.size() > kPortalRatesRemembered) portal_rates_.clear();
  return portal_rates_.try_emplace(std::string(application), kPortalSpacing).first->second.take(now()) == 0ns;
}

}  // namespace safegate::webhooks
