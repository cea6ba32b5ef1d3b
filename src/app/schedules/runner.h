#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "admin/control.h"
#include "app/action_executor.h"
#include "app/schedules/progress.h"
#include "store/documents.h"

namespace safegate::app {

// Stores a message for each tick of each schedule, on a thread of its own. A schedule's position is committed with the
// tick's message, so a crash keeps both or neither. In a cluster only the leader makes ticks, and a commit from a
// position that is no longer the stored one is a conflict. The Gateway owns it, and calls it from one thread at a time.
class ScheduleRunner {
 public:
  // All of these must outlive it.
  struct Dependencies {
    const store::DataFolder& folder;
    const admin::Control& control;
    const ActionExecutor& executor;
  };

  explicit ScheduleRunner(Dependencies deps) : deps_(deps) {}
  ~ScheduleRunner() { stop(); }

  // The shards must run from start() until stop() has returned. Once start() or reload() has returned, the stores know
  // since when each schedule exists, unless they have no room or another node leads.
  void start(std::shared_ptr<const config::Graph> graph);
  // Makes the ticks that are due under the old graph, and no other until `configure_shards` has put the new one in
  // force. So the shards always have the graph that routed a tick's message.
  void reload(std::shared_ptr<const config::Graph> graph, const std::function<void()>& configure_shards);
  void stop();

 private:
  using Time = config::Cron::Time;

  void run();
  void adopt(std::shared_ptr<const config::Graph> graph, Time now);
  void make_due_ticks(Time now);
  void make_ticks(const std::string& name, ScheduleProgress& progress, Time now);
  // Returns the schedule's document, having brought the progress up to it.
  store::Document follow(const std::string& name, ScheduleProgress& progress, Time now) const;
  void note_removals(Time second);
  bool replace_position(const store::Document& stored, const std::optional<SchedulePosition>& position,
                        std::vector<engine::Mutation> accepts = {}) const;

  const Dependencies deps_;

  // The mutex guards all that follows.
  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;
  std::shared_ptr<const config::Graph> graph_;
  std::map<std::string, ScheduleProgress> schedules_;
  // When the stored positions are next compared with the schedules.
  Instant removals_due_;
  std::thread thread_;
};

}  // namespace safegate::app
