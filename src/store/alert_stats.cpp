#include "store/alert_stats.h"

#include <set>
#include <unordered_map>

#include "config/alert_input.h"
#include "config/graph.h"
#include "message/message.h"
#include "store/failure_index.h"
#include "store/lanes.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

// Only a retried copy's record says since when it has been trying. The oldest come first, so reading a few will do.
constexpr uint32_t kRetriedCopiesRead = 64;
// A short transaction at a time keeps freed pages usable.
constexpr uint64_t kAlertSlotsAtATime = 262'144;

std::string owner_of(std::string_view component) {
  return std::string(component.substr(0, component.find(config::kChooserMark)));
}

Copy head_of(const Transaction& txn, uint64_t sequence) {
  return Snapshot(txn).copy(sequence, read_slot(txn, sequence), engine::ReadDepth::without_bodies);
}

bool carries_alert(const Copy& copy) { return copy.content->arrival.input == config::kAlertInput; }

void keep_earlier(std::optional<WallTime>& kept, WallTime time) { kept = std::min(kept.value_or(time), time); }

AlertSubject subject_of(std::string_view component, std::string_view sender) {
  std::string owner = owner_of(component);
  const bool is_by_sender = config::carries_http_safe(owner);
  return {std::move(owner), std::string(is_by_sender ? sender : std::string_view())};
}

void read_failed_queues(const Transaction& txn, AlertStats& alert_stats) {
  for (const FailureGroup& group : failure_groups(txn, engine::FailureQueue::failed)) {
    const bool is_by_sender = config::carries_http_safe(owner_of(group.component));
    std::set<std::string, std::less<>> found;
    scan_marks_up(txn, group, [&](const FailureEntry& entry, std::string_view sender) {
      if (found.contains(sender) || carries_alert(head_of(txn, entry.sequence))) return true;
      found.emplace(sender);
      keep_earlier(alert_stats[subject_of(group.component, sender)].oldest_failed, entry.time);
      return is_by_sender;
    });
  }
}

void read_new_errors(const Transaction& txn, const FailureGroup& group, WallTime from, uint64_t maximum,
                     AlertStats& all_stats) {
  const bool is_by_sender = config::carries_http_safe(owner_of(group.component));
  std::map<std::string, uint64_t> read_by_sender;
  scan_errors_down(txn, group, {WallTime::max(), 0}, [&](const FailureEntry& entry, uint16_t, std::string_view sender) {
    if (entry.time < from) return false;
    uint64_t& read = read_by_sender[std::string(is_by_sender ? sender : std::string_view())];
    if (read == maximum) return is_by_sender;
    const Copy copy = head_of(txn, entry.sequence);
    if (carries_alert(copy)) return true;
    ++read;
    if (!has_just_entered_error_queue(copy)) return true;
    ComponentAlertStats& alert_stats = all_stats[subject_of(group.component, sender)];
    ++alert_stats.new_errors;
    alert_stats.first_new_error = std::min(alert_stats.first_new_error, entry.time);
    if (entry.time > alert_stats.last_new_error) {
      alert_stats.last_new_error = entry.time;
      alert_stats.last_cause = group.cause;
    }
    return true;
  });
}

WallTime wall_time_of(Instant instant, ClockReading now) { return now.wall + (instant - now.instant); }

// This goes by the copy's events, since some outputs start the count of attempts over.
WallTime trying_since(const Copy& copy, ClockReading now) {
  WallTime since = wall_time_of(copy.due, now);
  for (auto event = copy.events.rbegin(); event != copy.events.rend(); ++event) {
    if (event->type != EventType::attempt && event->type != EventType::wait_skipped) break;
    since = std::min(since, event->time);
  }
  return since;
}

class WaitingScan {
 public:
  WaitingScan(ClockReading now, AlertStats& alert_stats) : now_(now), alert_stats_(alert_stats) {}

  // Returns the sequence at which to go on, or zero at the end.
  uint64_t read_some(const Transaction& txn, uint64_t from) {
    const Counters counters(txn);
    if (counters.pending + counters.errors == 0) return 0;
    uint64_t left = kAlertSlotsAtATime;
    uint64_t next = 0;
    // A lane's number is given out again once it is empty.
    lanes_.clear();
    scan_slots_up(txn, std::max(from, counters.first_pending), [&](uint64_t sequence, const Slot& slot) {
      if (left-- == 0) next = sequence;
      if (next == 0 && slot.state == CopyState::pending) consider(txn, sequence, slot);
      return next == 0;
    });
    return next;
  }

 private:
  struct OutputState {
    ComponentAlertStats* alert_stats = nullptr;
    uint32_t retried_read = 0;
  };

  void consider(const Transaction& txn, uint64_t sequence, const Slot& slot) {
    if (slot.time > now_.instant && !slot.has(Slot::kTroubled)) return;
    OutputState& output = output_of(txn, slot.lane);
    std::optional<WallTime>& earliest = output.alert_stats->waiting_since;
    const bool is_earliest = wall_time_of(slot.time, now_) < earliest.value_or(now_.wall);
    if (!is_earliest && (!slot.has(Slot::kTroubled) || output.retried_read >= kRetriedCopiesRead)) return;
    const Copy copy = head_of(txn, sequence);
    if (carries_alert(copy)) {
      output.alert_stats->alert_waits = true;
      return;
    }
    ++output.retried_read;
    const WallTime since = copy.damaged ? wall_time_of(slot.time, now_) : trying_since(copy, now_);
    if (since <= now_.wall) keep_earlier(earliest, since);
  }

  OutputState& output_of(const Transaction& txn, uint32_t lane) {
    OutputState*& known = lanes_[lane];
    if (known != nullptr) return *known;
    const engine::LaneName name = read_lane(txn, lane).name;
    const AlertSubject subject = subject_of(name.component, name.owner.sender);
    known = &outputs_[subject];
    known->alert_stats = &alert_stats_[subject];
    return *known;
  }

  const ClockReading now_;
  AlertStats& alert_stats_;
  std::map<AlertSubject, OutputState> outputs_;
  std::unordered_map<uint32_t, OutputState*> lanes_;
};

}  // namespace

AlertStats read_alert_stats(const DataFolder& folder, ClockReading now,
                            const std::function<ErrorWindow(std::string_view)>& window_of) {
  return or_exit([&] {
    AlertStats alert_stats;
    for (size_t number = 0; number < folder.stores(); ++number) {
      const auto snapshot = [&] { return Transaction(folder.store(number)); };
      WaitingScan waiting(now, alert_stats);
      for (uint64_t from = 1; from != 0;) from = waiting.read_some(snapshot(), from);

      const Transaction txn = snapshot();
      read_failed_queues(txn, alert_stats);
      for (const FailureGroup& group : failure_groups(txn, engine::FailureQueue::error)) {
        const ErrorWindow window = window_of(owner_of(group.component));
        read_new_errors(txn, group, now.wall - window.length, window.maximum, alert_stats);
      }
    }
    return alert_stats;
  });
}

}  // namespace safegate::store
