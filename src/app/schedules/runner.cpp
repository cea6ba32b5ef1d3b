#include "app/schedules/runner.h"

#include <pthread.h>

#include <algorithm>

#include "store/document_mutations.h"

namespace safegate::app {
namespace {

// This bounds how long it takes to notice a step of the wall clock, the start of an input, room in the store, or
// that this node leads.
constexpr Duration kLongestScheduleSleep = 250ms;
constexpr Duration kPauseBetweenRemovals = 1min;
constexpr std::string_view kPositionPrefix = "schedule/";

config::Cron::Time present_second() { return std::chrono::floor<std::chrono::seconds>(wall_now()); }

// A position that cannot be read counts as that of a schedule which has just been removed, so that no tick is repeated.
std::optional<SchedulePosition> position_in(const store::Document& document, config::Cron::Time now) {
  if (document.version == 0) return std::nullopt;
  const auto position = document.damaged ? std::nullopt : SchedulePosition::decode(document.value);
  return position.value_or(SchedulePosition{.done_until = now});
}

}  // namespace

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
    const Time second = present_second();
    make_due_ticks(second);
    if (now() >= removals_due_) note_removals(second);
    // Ticks fall on whole seconds. The shortest sleep leaves a reload time to take the lock.
    const Duration until_tick = std::clamp<Duration>(second + 1s - wall_now(), 1ms, kLongestScheduleSleep);
    changed_.wait_for(lock, schedules_.empty() && now() < removals_due_ ? kPauseBetweenRemovals : until_tick);
  }
}

void ScheduleRunner::adopt(std::shared_ptr<const config::Graph> graph, Time now) {
  graph_ = std::move(graph);
  std::map<std::string, ScheduleProgress> before = std::exchange(schedules_, {});
  for (const auto& [name, component] : graph_->components) {
    std::shared_ptr<const config::Schedule> schedule = config::Schedule::of(component);
    if (!schedule) continue;
    if (before.contains(name)) {
      schedules_.insert(before.extract(name)).position->second.reconfigure(std::move(schedule), now);
    } else {
      schedules_.try_emplace(name, name, std::move(schedule), now);
    }
  }
  note_removals(now);
  for (auto& [name, progress] : schedules_) {
    if (!deps_.control.is_leader()) return;
    const store::Document stored = follow(name, progress, now);
    if (position_in(stored, now) != progress.position()) replace_position(stored, progress.position());
  }
}

void ScheduleRunner::make_due_ticks(Time now) {
  for (auto& [name, progress] : schedules_) {
    if (deps_.control.stopped(name)) progress.note_stopped(now);
    if (deps_.control.is_leader()) make_ticks(name, progress, now);
  }
}

// A commit that fails is tried again after the next sleep, from whatever is stored by then.
void ScheduleRunner::make_ticks(const std::string& name, ScheduleProgress& progress, Time now) {
  const admin::Control& control = deps_.control;
  const auto may_tick = [&] { return control.is_leader() && !control.stopped(name) && !control.why_not_ready(); };
  store::Document stored = follow(name, progress, now);
  if (may_tick()) progress.drop_missed(now);
  for (std::optional<Tick> tick; may_tick() && (tick = progress.due(now)); stored = follow(name, progress, now)) {
    std::vector<engine::Mutation> accepts;
    accepts.push_back(tick_message(*graph_, *graph_->find(name), *tick, Clock().read()));
    if (!replace_position(stored, progress.position_after(*tick), std::move(accepts))) return;
  }
  if (position_in(stored, now) != progress.position()) replace_position(stored, progress.position());
}

store::Document ScheduleRunner::follow(const std::string& name, ScheduleProgress& progress, Time now) const {
  const std::string key = std::string(kPositionPrefix) + name;
  store::Document stored = store::read_document_or_new(deps_.folder, key);
  progress.follow(position_in(stored, now), now);
  return stored;
}

// A marked position makes a schedule that is added again start afresh. Yet a node that has had the schedule all along,
// as in a rolling reload, goes on from it.
void ScheduleRunner::note_removals(Time second) {
  removals_due_ = {};
  if (!deps_.control.is_leader()) return;
  bool are_stored = true;
  for (const store::Document& stored : store::read_documents(deps_.folder, kPositionPrefix, "", false, SIZE_MAX)) {
    if (schedules_.contains(stored.key.substr(kPositionPrefix.size()))) continue;
    SchedulePosition position = *position_in(stored, second);
    if (position.done_until < second - ScheduleProgress::kRemovedPositionLife) {
      are_stored &= replace_position(stored, std::nullopt);
    } else if (std::exchange(position.definition, SchedulePosition::kRemoved) != SchedulePosition::kRemoved ||
               stored.damaged) {
      are_stored &= replace_position(stored, position);
    }
  }
  if (are_stored) removals_due_ = now() + kPauseBetweenRemovals;
}

bool ScheduleRunner::replace_position(const store::Document& stored, const std::optional<SchedulePosition>& position,
                                      std::vector<engine::Mutation> accepts) const {
  std::optional<store::Document> after;
  if (position) after = store::Document{.key = stored.key, .value = position->encode()};
  return deps_.executor.commit(store::document_mutations(stored, std::move(after), std::move(accepts))).front() ==
         engine::CommitResult::stored;
}

}  // namespace safegate::app
