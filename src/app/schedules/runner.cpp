#include "app/schedules/runner.h"

#include <pthread.h>

#include <algorithm>

#include "cluster/settings.h"

namespace safegate::app {
namespace {

// This bounds how long it takes to notice a step of the wall clock, the start of an input, or room in the store.
constexpr Duration kLongestScheduleSleep = 250ms;
// Nodes agree that a message is a repeat only in the first half of its claim's window.
constexpr std::chrono::seconds kClusterHorizon =
    std::chrono::floor<std::chrono::seconds>(cluster::kLongestDedupWindow / 2);

config::Cron::Time present_second() { return std::chrono::floor<std::chrono::seconds>(wall_now()); }

}  // namespace

ScheduleRunner::ScheduleRunner(Dependencies deps) : deps_(deps), saved_(store::read_schedule_positions(deps_.folder)) {}

void ScheduleRunner::start(std::shared_ptr<const config::Graph> graph) {
  adopt(std::move(graph), present_second());
  thread_ = std::thread([this] { run(); });
}

void ScheduleRunner::reload(std::shared_ptr<const config::Graph> graph, const std::function<void()>& configure_shards) {
  const std::lock_guard lock(mutex_);
  const Time now = present_second();
  make_due_ticks(now);
  configure_shards();
  adopt(std::move(graph), now);
  changed_.notify_one();
}

void ScheduleRunner::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void ScheduleRunner::run() {
  pthread_setname_np(pthread_self(), "schedules");
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const Time now = present_second();
    make_due_ticks(now);
    save_positions();
    if (schedules_.empty() && saved_.empty()) {
      changed_.wait(lock);
    } else {
      // Ticks fall on whole seconds. The shortest sleep leaves a reload time to take the lock.
      changed_.wait_for(lock, std::clamp<Duration>(now + 1s - wall_now(), 1ms, kLongestScheduleSleep));
    }
  }
}

void ScheduleRunner::adopt(std::shared_ptr<const config::Graph> graph, Time now) {
  const bool is_start = graph_ == nullptr;
  graph_ = std::move(graph);
  std::map<std::string, ScheduleProgress> before = std::exchange(schedules_, {});
  for (const auto& [name, component] : graph_->components) {
    std::shared_ptr<const config::Schedule> schedule = config::Schedule::of(component);
    if (!schedule) continue;
    if (before.contains(name)) {
      schedules_.insert(before.extract(name)).position->second.reconfigure(std::move(schedule), now);
      continue;
    }
    const auto stored = is_start && saved_.contains(name) ? std::optional(saved_.at(name)) : std::nullopt;
    const auto horizon = deps_.control.cluster() != nullptr ? std::optional(kClusterHorizon) : std::nullopt;
    schedules_.try_emplace(name, name, std::move(schedule), stored, now, horizon);
  }
  save_positions();
}

void ScheduleRunner::make_due_ticks(Time now) {
  for (auto& [name, progress] : schedules_) {
    if (deps_.control.stopped(name)) {
      progress.note_stopped(now);
      continue;
    }
    if (deps_.control.why_not_ready()) continue;
    progress.drop_missed(now);
    while (const std::optional<Tick> tick = progress.due(now)) {
      if (deps_.control.stopped(name) || deps_.control.why_not_ready() || !store_tick(name, progress, *tick)) break;
      progress.note_made(*tick);
    }
  }
}

bool ScheduleRunner::store_tick(const std::string& name, const ScheduleProgress& progress, Tick tick) {
  using engine::CommitResult;
  const config::Component& input = *graph_->find(name);
  engine::Mutation mutation = tick_message(*graph_, input, tick, Clock().read());
  if (deps_.control.cluster() != nullptr) {
    mutation.copy->id.store = MessageId::kExternalStore;
    mutation.dedup = tick_claim(input, tick, cluster::kLongestDedupWindow);
    const CommitResult result = deps_.executor.commit(std::move(mutation));
    return result == CommitResult::stored || result == CommitResult::duplicate;
  }
  const store::SchedulePosition position = progress.position_after(tick);
  mutation.copy->id.store = store::kScheduleStore;
  mutation.operation = store::set_schedule_position(name, position);
  if (!deps_.executor.admit(std::move(mutation))) return false;
  saved_[name] = position;
  return true;
}

// A position that finds no room is tried again after the next sleep.
void ScheduleRunner::save_positions() {
  for (const auto& [name, progress] : schedules_) {
    const auto saved = saved_.find(name);
    if (saved != saved_.end() && saved->second == progress.position()) continue;
    if (save_position(name, progress.position())) saved_[name] = progress.position();
  }
  std::erase_if(saved_,
                [&](const auto& each) { return !schedules_.contains(each.first) && save_position(each.first, {}); });
}

bool ScheduleRunner::save_position(const std::string& name, std::optional<store::SchedulePosition> position) const {
  return deps_.executor.admit(
      {.kind = engine::Mutation::Kind::custom,
       .copy = std::make_unique<Copy>(Copy{.id = {.store = store::kScheduleStore}, .state = CopyState::finished}),
       .operation = store::set_schedule_position(name, position)});
}

}  // namespace safegate::app
