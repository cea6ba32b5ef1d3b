#include "app/alerts/evaluator.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/human_readable.h"

namespace safegate::app {
namespace {

using admin::Alert;
using store::AlertSubject;

// Storage or a quota must fall this many points below the threshold to clear, since each commit moves it a little.
constexpr uint64_t kStorageMargin = 5;

template <typename Measure>
std::optional<Alert::Level> level_reached(const Thresholds<Measure>& thresholds, Measure measure) {
  if (thresholds.alarm && measure >= *thresholds.alarm) return Alert::Level::alarm;
  if (thresholds.warning && measure >= *thresholds.warning) return Alert::Level::warning;
  return std::nullopt;
}

std::string place_of(const AlertSubject& subject) {
  return subject.sender.empty() ? subject.component : fmt::format("{} (sender {})", subject.component, subject.sender);
}

std::string storage_of(const std::string& node) { return node.empty() ? "Storage" : "Storage on the node " + node; }

std::string text_on_clearing(const Alert& alert) {
  const std::string place = place_of({alert.component, alert.sender});
  switch (alert.kind) {
    case Alert::Kind::failed_queue:
      return fmt::format("The Failed Queue of {} is no longer held up.", place);
    case Alert::Kind::error_queue:
      return fmt::format("The Error Queue is no longer growing at {}.", place);
    case Alert::Kind::backlog:
      return fmt::format("The backlog at {} is no longer old.", place);
    case Alert::Kind::stopped:
      return fmt::format("The output {} is no longer stopped.", alert.component);
    case Alert::Kind::quota:
      return fmt::format("The sender {} is no longer near its max_stored.", alert.sender);
    case Alert::Kind::polling:
      return fmt::format("The input {} is no longer failing.", alert.component);
    case Alert::Kind::set_aside:
      return fmt::format("The input {} no longer has files that are set aside.", alert.component);
    case Alert::Kind::storage:
      break;
  }
  return storage_of(alert.node) + " is no longer near its limit.";
}

}  // namespace

// Finds the alerts that one observation calls for.
class AlertEvaluator::Evaluation {
 public:
  Evaluation(const AlertEvaluator& before, const AlertSettings& settings, const GatewaySnapshot& seen)
      : before_(before), settings_(settings), seen_(seen) {
    for (const auto& [subject, alert_stats] : seen.components) {
      if (alert_stats.oldest_failed) judge_failed_queue(subject, *alert_stats.oldest_failed);
      if (alert_stats.waiting_since) judge_backlog(subject, *alert_stats.waiting_since);
      if (alert_stats.new_errors > 0) judge_errors(subject, alert_stats);
    }
    for (const std::string& name : seen.stopped) judge_stop(name);
    judge_storage();
    for (const QuotaUse& use : seen.quotas) judge_quota(use);
    for (const files::PollStatus& poll : seen.polls) {
      judge_polling(poll);
      judge_set_aside(poll);
    }
  }

  std::map<Key, Alert> called_for;
  std::map<Key, WallTime> began;

 private:
  // How long a trouble has lasted without a break, given that it was there at `at_latest`.
  Duration lasted(const Key& key, WallTime at_latest) {
    const auto known = before_.began_.find(key);
    began[key] = std::min({at_latest, seen_.time, known == before_.began_.end() ? at_latest : known->second});
    return seen_.time - began[key];
  }

  void call_for(const Key& key, std::optional<Alert::Level> level, WallTime since, std::string text) {
    if (!level) return;
    called_for[key] = {key.first, key.second.component, *level, false, since, std::move(text), key.second.sender};
    if (key.first == Alert::Kind::storage) called_for[key].node = seen_.node;
  }

  void keep_as_it_is(const Key& key) {
    if (const auto raised = before_.raised_.find(key); raised != before_.raised_.end()) called_for.insert(*raised);
    if (const auto known = before_.began_.find(key); known != before_.began_.end()) began.insert(*known);
  }

  void judge_failed_queue(const AlertSubject& subject, WallTime oldest) {
    const Key key{Alert::Kind::failed_queue, subject};
    const Duration age = lasted(key, oldest);
    call_for(key, level_reached(settings_.of(subject.component).failed_queue, age), seen_.time - age,
             fmt::format("The Failed Queue of {} has not been empty for {}: its failure route is not keeping up.",
                         place_of(subject), human_duration(age)));
  }

  void judge_backlog(const AlertSubject& subject, WallTime since) {
    const Duration age = seen_.time - since;
    call_for({Alert::Kind::backlog, subject}, level_reached(settings_.of(subject.component).backlog, age), since,
             fmt::format("A message has been waiting at {} for {}.", place_of(subject), human_duration(age)));
  }

  void judge_errors(const AlertSubject& subject, const store::ComponentAlertStats& alert_stats) {
    const ComponentAlertSettings& own = settings_.of(subject.component);
    const Key key{Alert::Kind::error_queue, subject};
    std::optional<Alert::Level> level = level_reached(own.error_queue, alert_stats.new_errors);
    const uint64_t maximum = errors_worth_counting(own);
    // Once raised, the alert lasts while any error is new.
    if (!level && maximum > 0 && before_.raised_.contains(key)) level = Alert::Level::warning;
    const bool may_be_more = alert_stats.new_errors >= maximum;
    call_for(
        key, level, alert_stats.first_new_error,
        fmt::format("The Error Queue is growing: {}{} from {} in the last {}, most recently {}.",
                    may_be_more ? "at least " : "", counted(alert_stats.new_errors, "message"), place_of(subject),
                    human_duration(own.error_window),
                    alert_stats.last_cause == Cause::none ? "by a rule"
                                                          : fmt::format("for {}", name_of(alert_stats.last_cause))));
  }

  void judge_stop(const std::string& name) {
    const Key key{Alert::Kind::stopped, {name}};
    // With retries_exceeded = "stop", an alert that cannot be sent stops its output.
    const auto alert_stats = seen_.components.find({name});
    const bool holds_only_alerts =
        alert_stats != seen_.components.end() && alert_stats->second.alert_waits && !alert_stats->second.waiting_since;
    if (holds_only_alerts && !before_.began_.contains(key)) return;
    const Duration age = lasted(key, seen_.time);
    call_for(key, level_reached(settings_.of(name).stopped, age), seen_.time - age,
             fmt::format("The output {} is stopped, and sends nothing until it is started.", name));
  }

  void judge_storage() {
    const Key key{Alert::Kind::storage, {}};
    if (seen_.limit_bytes == 0 && !seen_.storage_full) {
      // The stores have yet to report.
      return keep_as_it_is(key);
    }
    const uint64_t percent = seen_.storage_full ? 100 : seen_.stored_bytes * 100 / seen_.limit_bytes;
    call_for(key, level_of_share(key, settings_.storage, percent), seen_.time,
             seen_.storage_full ? storage_of(seen_.node) + " is full, and intake answers 503."
                                : fmt::format("{} is at {}% of its limit: {} of {}.", storage_of(seen_.node), percent,
                                              human_size(seen_.stored_bytes), human_size(seen_.limit_bytes)));
  }

  void judge_quota(const QuotaUse& use) {
    const Key key{Alert::Kind::quota, {"", use.sender}};
    const uint64_t percent = use.stored_bytes * 100 / use.limit_bytes;
    call_for(key, level_of_share(key, settings_.quota, percent), seen_.time,
             fmt::format("The sender {} is at {}% of its max_stored: {} of {}.", use.sender, percent,
                         human_size(use.stored_bytes), human_size(use.limit_bytes)));
  }

  void judge_polling(const files::PollStatus& poll) {
    const std::string& input = poll.health.output;
    const Key key{Alert::Kind::polling, {input}};
    if (!poll.has_polled) return keep_as_it_is(key);
    if (!poll.health.failing()) return;
    const Duration age = lasted(key, poll.health.failing_since);
    call_for(
        key, level_reached(settings_.of(input).polling, age), seen_.time - age,
        fmt::format("The input {} has been failing for {}. {}", input, human_duration(age), poll.health.last_error));
  }

  // The text names no file, since a name may identify a patient, and an alert goes to more people than a message does.
  void judge_set_aside(const files::PollStatus& poll) {
    const std::string& input = poll.health.output;
    const Key key{Alert::Kind::set_aside, {input}};
    if (!poll.has_listed) return keep_as_it_is(key);
    std::string text = fmt::format("The input {} has set aside {}.", input, counted(poll.set_aside, "file"));
    if (!poll.set_aside_reason.empty()) text += " The latest: " + poll.set_aside_reason;
    call_for(key, level_reached(settings_.of(input).set_aside, poll.set_aside), seen_.time, std::move(text));
  }

  std::optional<Alert::Level> level_of_share(const Key& key, const Thresholds<uint64_t>& thresholds,
                                             uint64_t percent) const {
    if (const std::optional<Alert::Level> level = level_reached(thresholds, percent)) return level;
    const bool stays = before_.raised_.contains(key) && level_reached(thresholds, percent + kStorageMargin);
    return stays ? std::optional(Alert::Level::warning) : std::nullopt;
  }

  const AlertEvaluator& before_;
  const AlertSettings& settings_;
  const GatewaySnapshot& seen_;
};

AlertEvaluator::AlertEvaluator(const std::vector<Alert>& raised) {
  for (const Alert& alert : raised) {
    raised_[{alert.kind, {alert.component, alert.sender}}] = alert;
    began_[{alert.kind, {alert.component, alert.sender}}] = alert.since;
  }
}

std::vector<Alert> AlertEvaluator::update(const AlertSettings& settings, const GatewaySnapshot& seen) {
  Evaluation look(*this, settings, seen);
  std::vector<Alert> news;
  for (auto& [key, alert] : look.called_for) {
    const auto old = raised_.find(key);
    const bool is_new = old == raised_.end();
    if (!is_new) {
      alert.since = old->second.since;
      alert.level = std::max(alert.level, old->second.level);
    }
    if (is_new || alert.level != old->second.level) news.push_back(alert);
  }
  for (const auto& [key, alert] : raised_) {
    if (look.called_for.contains(key)) continue;
    news.push_back({alert.kind, alert.component, alert.level, true, alert.since, text_on_clearing(alert), alert.sender,
                    alert.node});
  }
  raised_ = std::move(look.called_for);
  began_ = std::move(look.began);
  return news;
}

std::vector<Alert> AlertEvaluator::raised() const {
  std::vector<Alert> alerts;
  for (const auto& [key, alert] : raised_) alerts.push_back(alert);
  std::ranges::stable_sort(alerts, admin::is_listed_before);
  return alerts;
}

}  // namespace safegate::app
