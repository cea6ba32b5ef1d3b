#include "store/vitals.h"

#include <unordered_map>

#include "config/alert_input.h"
#include "config/graph.h"
#include "message/message.h"
#include "store/failure_index.h"
#include "store/lane_row.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

// Only its record says since when a retried copy has been trying. The oldest come first, so a few will do.
constexpr uint32_t kRetriedCopiesRead = 64;
// A short transaction at a time keeps freed pages usable.
constexpr uint64_t kVitalSlotsAtATime = 262'144;

std::string owner_of(std::string_view component) {
  return std::string(component.substr(0, component.find(config::kChooserMark)));
}

Copy head_of(const Transaction& txn, uint64_t sequence) {
  return Snapshot(txn).copy(sequence, read_slot(txn, sequence), engine::Depth::without_bodies);
}

bool carries_alert(const Copy& copy) { return copy.content->arrival.input == config::kAlertInput; }

void keep_earlier(std::optional<WallTime>& kept, WallTime time) { kept = std::min(kept.value_or(time), time); }

void read_failed_queues(const Transaction& txn, Vitals& vitals) {
  for (const FailureGroup& group : failure_groups(txn, engine::Queue::failed)) {
    scan_failures_up(txn, group, [&](const FailureEntry& entry) {
      if (carries_alert(head_of(txn, entry.sequence))) return true;
      keep_earlier(vitals[owner_of(group.component)].oldest_failed, entry.time);
      return false;
    });
  }
}

void read_new_errors(const Transaction& txn, const FailureGroup& group, WallTime from, uint64_t most,
                     ComponentVitals& vitals) {
  uint64_t read = 0;
  scan_failures_down(txn, group, {WallTime::max(), 0}, [&](const FailureEntry& entry) {
    if (entry.time < from || read == most) return false;
    const Copy copy = head_of(txn, entry.sequence);
    if (carries_alert(copy)) return true;
    ++read;
    if (!has_just_entered_error_queue(copy)) return true;
    ++vitals.new_errors;
    vitals.first_new_error = std::min(vitals.first_new_error, entry.time);
    if (entry.time > vitals.last_new_error) {
      vitals.last_new_error = entry.time;
      vitals.last_cause = group.cause;
    }
    return true;
  });
}

WallTime wall_time_of(Instant instant, Moment now) { return now.wall + (instant - now.instant); }

// By its events, since some outputs start the count of attempts over.
WallTime trying_since(const Copy& copy, Moment now) {
  WallTime since = wall_time_of(copy.due, now);
  for (auto event = copy.events.rbegin(); event != copy.events.rend(); ++event) {
    if (event->type != EventType::attempt && event->type != EventType::hurried) break;
    since = std::min(since, event->time);
  }
  return since;
}

class WaitingScan {
 public:
  WaitingScan(Moment now, Vitals& vitals) : now_(now), vitals_(vitals) {}

  // Says where to go on, or zero at the end.
  uint64_t read_some(const Transaction& txn, uint64_t from) {
    const Ledger ledger(txn);
    if (ledger.pending + ledger.errors == 0) return 0;
    uint64_t left = kVitalSlotsAtATime;
    uint64_t next = 0;
    // A lane's number is given out again once it is empty.
    lanes_.clear();
    scan_slots_up(txn, std::max(from, ledger.first_pending), [&](uint64_t sequence, const Slot& slot) {
      if (left-- == 0) next = sequence;
      if (next == 0 && slot.state == CopyState::pending) consider(txn, sequence, slot);
      return next == 0;
    });
    return next;
  }

 private:
  struct Output {
    ComponentVitals* vitals = nullptr;
    uint32_t retried_read = 0;
  };

  void consider(const Transaction& txn, uint64_t sequence, const Slot& slot) {
    Output& output = output_of(txn, slot.lane);
    std::optional<WallTime>& earliest = output.vitals->waiting_since;
    const bool is_earliest = wall_time_of(slot.time, now_) < earliest.value_or(now_.wall);
    if (!is_earliest && (!slot.has(Slot::kTroubled) || output.retried_read >= kRetriedCopiesRead)) return;
    const Copy copy = head_of(txn, sequence);
    if (carries_alert(copy)) {
      output.vitals->alert_waits = true;
      return;
    }
    ++output.retried_read;
    const WallTime since = copy.damaged ? wall_time_of(slot.time, now_) : trying_since(copy, now_);
    if (since <= now_.wall) keep_earlier(earliest, since);
  }

  Output& output_of(const Transaction& txn, uint32_t lane) {
    Output*& known = lanes_[lane];
    if (known != nullptr) return *known;
    const std::string name = owner_of(decode_lane(txn.get(Table::lanes, Key(lane)).value_or("")).component);
    known = &outputs_[name];
    known->vitals = &vitals_[name];
    return *known;
  }

  const Moment now_;
  Vitals& vitals_;
  std::map<std::string, Output> outputs_;
  std::unordered_map<uint32_t, Output*> lanes_;
};

}  // namespace

Vitals read_vitals(const Folder& folder, Moment now, const std::function<ErrorWindow(std::string_view)>& window_of) {
  return or_exit([&] {
    Vitals vitals;
    for (size_t number = 0; number < folder.stores(); ++number) {
      const auto snapshot = [&] { return Transaction(folder.store(number), Transaction::Access::read); };
      WaitingScan waiting(now, vitals);
      for (uint64_t from = 1; from != 0;) from = waiting.read_some(snapshot(), from);

      const Transaction txn = snapshot();
      read_failed_queues(txn, vitals);
      for (const FailureGroup& group : failure_groups(txn, engine::Queue::error)) {
        const std::string name = owner_of(group.component);
        const ErrorWindow window = window_of(name);
        read_new_errors(txn, group, now.wall - window.length, window.most, vitals[name]);
      }
    }
    return vitals;
  });
}

}  // namespace safegate::store
