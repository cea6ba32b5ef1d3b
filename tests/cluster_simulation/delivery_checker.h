#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "cluster_simulation/routes.h"

namespace safegate::simulation {

// The faults that a seed has. Each kind includes those before it, and waives some promise.
enum class Faults : uint8_t {
  none,         // Nodes only start, join and stop in order.
  crashes,      // A message may be sent twice.
  outages,      // Sessions, networks and disks fail, so a former leader's attempts may overlap the next one's.
  lost_writes,  // Streams lose their ends, so only the messages themselves are sure to last.
};

// Plays the senders and the receivers, and checks what they see. A receiver's answers depend only on the message and
// the number of the attempt, so a message that is sent twice takes the same way twice. The world owns it.
class DeliveryChecker final : public engine::CommitListener {
 public:
  struct Visit {
    // How often each attempt has started, by its number.
    std::map<uint32_t, unsigned> starts;
    unsigned all_starts = 0;
    // An operator's change is carried out only once there have been more starts than this.
    std::optional<unsigned> owes_start_after;
    bool has_ended = false;
  };

  struct KnownMessage {
    uint64_t number = 0;
    std::string input;
    engine::EnqueueOptions options;
    // The machine that took the message before it joined, or zero.
    uint64_t lone_machine = 0;
    Instant submitted;
    Instant acknowledged = kNever;
    MessageId id;
    bool is_stored = false;
    // An operator has tried to change it, or to cancel or delete it. The last is set if all of it was deleted.
    bool is_changed = false;
    bool is_withdrawn = false;
    bool is_deleted = false;
    std::map<std::string, Visit> visits;
  };

  struct Reply {
    engine::Outcome outcome;
    Duration delay{};
    // The attempt counts against its destination's concurrency for as long as this is kept.
    std::shared_ptr<void> permit;
  };

  DeliveryChecker(SimulationContext& sim, const Setup& setup, Faults faults)
      : sim_(sim), setup_(setup), faults_(faults) {}

  // Returns a new message, or now and then an earlier one that has a dedup key. Its number is the request's id.
  const KnownMessage& next_message(uint64_t machine, bool is_alone);
  std::shared_ptr<Content> content_of(const KnownMessage& message) const;
  void on_commit_result(uint64_t request_id, engine::CommitResult commit_result, const MessageId& id) override;

  Reply on_send(const Copy& copy, std::string_view node);
  void on_finish(const Copy& copy, const engine::Outcome& outcome);

  // Returns one of the latest messages that have been acknowledged, or null.
  KnownMessage* pick_acknowledged();
  const std::deque<KnownMessage>& messages() const { return messages_; }
  // Call this once nothing is pending. `errors` has the id and the output of each copy in the Error Queue, or is null
  // if errors expire.
  void check_all_arrived(const std::set<std::pair<MessageId, std::string>>* errors) const;

 private:
  uint64_t draw(const KnownMessage& message, std::string_view output) const;
  bool is_refused(const KnownMessage& message, std::string_view output) const;
  KnownMessage& message_with(const Copy& copy);
  void check_order(const KnownMessage& message, const Copy& copy) const;
  void check_arrived(const KnownMessage& message, const config::Connector& connector,
                     const std::set<std::pair<MessageId, std::string>>* errors) const;

  SimulationContext& sim_;
  const Setup& setup_;
  const Faults faults_;
  const uint64_t salt_ = sim_.below(UINT64_MAX);
  const unsigned keyed_percent_ = sim_.one_of({5, 30, 70});
  const unsigned failing_percent_ = sim_.one_of({5, 20, 40});
  const Duration slowest_ = sim_.one_of<Duration>({1ms, 20ms, 150ms});
  std::deque<KnownMessage> messages_;
  std::map<MessageId, uint64_t> numbers_;
  const std::shared_ptr<void> limited_permit_ = std::make_shared<bool>();
};

}  // namespace safegate::simulation
