#include "app/alerts/monitor.h"

#include <pthread.h>

#include <algorithm>
#include <ctime>
#include <iterator>

#include "app/alerts/message.h"
#include "base/log.h"
#include "config/alert_input.h"
#include "store/document_mutations.h"

namespace safegate::app {
namespace {

using admin::Alert;
using engine::CommitResult;

// A check reads more the more is pending, so the pause after it is scaled to keep this thread to a hundredth of a core.
constexpr int kPausePerCheck = 100;
constexpr Duration kMinPauseAfterCheck = 500ms, kLongestPauseAfterCheck = 30s;
// A commit of this many notifications fits the smallest store.
constexpr size_t kAlertsInCommit = 100;
constexpr std::string_view kAlertDocument = "alerts";

Duration thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1s + time.tv_nsec / 1000 * 1us;
}

// A gateway that has joined or left a cluster takes over the alert that was raised under its other name.
bool is_about_storage_of(const std::string& node, const Alert& alert) {
  return alert.kind == Alert::Kind::storage && (alert.node == node || alert.node.empty() || node.empty());
}

}  // namespace

AlertMonitor::AlertMonitor(Dependencies deps)
    : deps_(std::move(deps)),
      former_(read_former_alert_file(deps_.folder.path())),
      storage_([this](const Alert& alert) { return is_about_storage_of(deps_.node, alert); }),
      the_rest_([](const Alert& alert) { return alert.kind != Alert::Kind::storage; }) {
  for (size_t i = 0; former_ && i < former_->raised.size(); ++i) {
    if (former_->raised[i].kind == Alert::Kind::storage) former_->raised[i].node = deps_.node;
  }
  const AlertRecord record = read_record().record;
  storage_.follow(record);
  the_rest_.follow(record);
  show();
}

void AlertMonitor::start() {
  thread_ = std::thread([this] { run(); });
}

void AlertMonitor::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_asked_.notify_one();
  if (thread_.joinable()) thread_.join();
}

std::vector<Alert> AlertMonitor::raised() const {
  const std::lock_guard lock(mutex_);
  return shown_;
}

void AlertMonitor::run() {
  pthread_setname_np(pthread_self(), "alerts");
  std::unique_lock lock(mutex_);
  for (Duration rest = kMinPauseAfterCheck; !stop_asked_.wait_for(lock, rest, [this] { return stopping_; });) {
    lock.unlock();
    const Duration before = thread_time();
    check();
    deps_.after_check();
    rest = std::clamp((thread_time() - before) * kPausePerCheck, kMinPauseAfterCheck, kLongestPauseAfterCheck);
    lock.lock();
  }
}

void AlertMonitor::check() {
  const std::shared_ptr<const Configuration> configuration = deps_.configuration();
  const bool was_up_to_date = deps_.is_up_to_date();
  const engine::Totals totals = deps_.reader.totals();
  std::optional<GatewaySnapshot> seen;
  if (deps_.control.is_leader()) seen = observe_the_rest(*configuration, totals);
  StoredRecord stored = read_record();
  // A node that has begun to load a snapshot meanwhile may have read half of it.
  const bool leads = seen && deps_.control.is_leader();
  // A follower's damage must not replace the record that the other nodes have.
  const bool has_record = was_up_to_date && deps_.is_up_to_date() && (leads || !stored.document.damaged);
  if (!leads) the_rest_.forget();
  if (has_record) {
    storage_.follow(stored.record);
    the_rest_.follow(stored.record);
  }
  storage_.update(configuration->alerts, observe_storage(totals));
  if (has_record && leads) the_rest_.update(configuration->alerts, *seen);
  show();

  const config::Graph& graph = *configuration->graph;
  const bool is_wanted = graph.find(config::kAlertInput) != nullptr && !deps_.control.stopped(config::kAlertInput);
  // Whatever fails here is tried again at the next check.
  if (!has_record || !record_changes(std::move(stored), leads && !is_wanted)) return;
  while (is_wanted && deps_.control.is_leader() && !deps_.space.full() && send_some(graph)) {
  }
}

AlertMonitor::StoredRecord AlertMonitor::read_record() const {
  StoredRecord stored{store::read_document_or_new(deps_.folder, kAlertDocument)};
  if (stored.document.version != 0) {
    std::optional<AlertRecord> record = AlertRecord::decode(stored.document.value);
    stored.document.damaged |= !record;
    if (!stored.document.damaged) stored.record = std::move(*record);
  }
  if (former_) stored.record.merge(*former_);
  return stored;
}

GatewaySnapshot AlertMonitor::observe_storage(const engine::Totals& totals) const {
  return {.time = wall_now(),
          .stored_bytes = totals.used_bytes - std::min(totals.history_bytes, totals.used_bytes),
          .limit_bytes = deps_.space.limit(),
          .storage_full = deps_.space.full(),
          .node = deps_.node};
}

GatewaySnapshot AlertMonitor::observe_the_rest(const Configuration& configuration, const engine::Totals& totals) const {
  GatewaySnapshot seen{.time = wall_now()};
  for (const auto& [name, sender] : configuration.graph->senders) {
    const auto found = totals.senders.find(name);
    if (sender.max_stored == 0 || found == totals.senders.end()) continue;
    seen.quotas.push_back({name, found->second.stored_bytes, sender.max_stored});
  }
  // Stops are read before the stores, so that the stores show the failure that stopped an output.
  for (const auto& [name, component] : configuration.graph->components) {
    if (component.role == config::Role::output && deps_.control.stopped(name)) seen.stopped.insert(name);
  }
  seen.polls = deps_.pollers.statuses();
  for (files::PollStatus& poll : seen.polls) {
    if (!deps_.control.stopped(poll.health.output)) continue;
    poll.has_polled = true;
    poll.health.failures = 0;
  }
  seen.components = store::read_alert_stats(deps_.folder, Clock().read(), [&](std::string_view name) {
    const ComponentAlertSettings& own = configuration.alerts.of(name);
    return store::ErrorWindow{own.error_window, errors_worth_counting(own)};
  });
  return seen;
}

void AlertMonitor::show() {
  std::vector<Alert> alerts = the_rest_.raised();
  std::ranges::move(storage_.raised(), std::back_inserter(alerts));
  std::ranges::stable_sort(alerts, admin::is_listed_before);
  const std::lock_guard lock(mutex_);
  shown_ = std::move(alerts);
}

// Returns whether the document has all changes now. Unlike a message, it is stored even if storage is full.
bool AlertMonitor::record_changes(StoredRecord stored, bool drops_unsent) {
  AlertRecord& record = stored.record;
  const bool has_former_alerts = former_ && !(former_->raised.empty() && former_->unsent.empty());
  if (storage_.has_changes() || the_rest_.has_changes() || has_former_alerts || stored.document.damaged ||
      (drops_unsent && !record.unsent.empty())) {
    the_rest_.add_changes_to(record);
    storage_.add_changes_to(record);
    if (drops_unsent) record.unsent.clear();
    const CommitResult result = commit(stored);
    for (AlertTracker* tracker : {&storage_, &the_rest_}) {
      if (result == CommitResult::stored) tracker->note_stored(record);
      // The changes may have been stored after all. If not, those that still hold are found again.
      if (result == CommitResult::unavailable) tracker->forget();
    }
    if (result != CommitResult::stored) return false;
    if (stored.document.damaged)
      log::warn("the record of alerts was damaged, so those that still hold are raised again");
  }
  if (former_ && !remove_former_alert_file(deps_.folder.path()))
    log::warn("the file `alerts` of the data folder cannot be removed, so the next start may repeat its alerts");
  former_.reset();
  return true;
}

// Returns whether it has sent any. The commit of the messages takes them out of the record, so each is sent once.
bool AlertMonitor::send_some(const config::Graph& graph) {
  StoredRecord stored = read_record();
  std::vector<Alert>& unsent = stored.record.unsent;
  std::vector<engine::Mutation> accepts;
  for (size_t i = 0; i < std::min(unsent.size(), kAlertsInCommit); ++i)
    accepts.push_back(alert_message(graph, unsent[i], Clock().read()));
  if (accepts.empty()) return false;
  unsent.erase(unsent.begin(), unsent.begin() + std::ssize(accepts));
  return commit(stored, std::move(accepts)) == CommitResult::stored;
}

CommitResult AlertMonitor::commit(const StoredRecord& changed, std::vector<engine::Mutation> accepts) const {
  store::Document after{.key = changed.document.key, .value = changed.record.encode()};
  return deps_.executor.commit(store::document_mutations(changed.document, std::move(after), std::move(accepts)))
      .front();
}

}  // namespace safegate::app
