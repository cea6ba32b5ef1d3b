#pragma once

#include <deque>
#include <variant>

#include "base/event_notifier.h"
#include "simulation/fake_disk.h"
#include "simulation/invariant_checker.h"
#include "simulation/simulation_context.h"

namespace safegate::simulation {

class ShadowStore;

// An engine::Store on the FakeDisk, which a SimulatedProcess owns. A request takes effect after one delay and is
// answered after another, so a crash can come on either side of a write, and answers overtake each other.
class FakeStore final : public engine::Store {
 public:
  // `shadow` may be null.
  FakeStore(SimulationContext& sim, FakeDisk& disk, ShadowStore* shadow, InvariantChecker& checker, uint32_t number,
            EventNotifier& shard);

  std::vector<engine::WaitingLane> waiting_at_start() override;
  bool is_on_disk() const override { return true; }
  void wake(std::unique_ptr<engine::Wakeup> wakeup) override;
  size_t max_batches() const override { return max_batches_; }
  void commit(std::unique_ptr<engine::WriteBatch> batch) override;
  void fetch(std::unique_ptr<engine::Fetch> fetch) override;
  void poll(Listener& listener, bool takes_batch) override;

  bool busy() const { return batches_ > 0 || fetches_ > 0 || is_waking_; }

 private:
  using Request = std::variant<std::unique_ptr<engine::WriteBatch>, std::unique_ptr<engine::Fetch>,
                               std::unique_ptr<engine::Wakeup>>;

  void begin(Request request);
  void carry_out(engine::WriteBatch& batch);
  void carry_out(engine::Fetch& fetch);
  void carry_out(engine::Wakeup& wakeup);

  SimulationContext& sim_;
  FakeDisk& disk_;
  ShadowStore* shadow_;
  InvariantChecker& checker_;
  uint32_t number_;
  EventNotifier& shard_;
  Duration slowest_;
  size_t max_batches_;
  size_t batches_ = 0;
  // The batches that wait for the one before them to be answered.
  std::deque<std::unique_ptr<engine::WriteBatch>> queued_;
  bool is_writing_ = false;
  bool was_written_ = true;
  size_t fetches_ = 0;
  bool is_waking_ = false;
  std::deque<Request> answers_;
};

}  // namespace safegate::simulation
