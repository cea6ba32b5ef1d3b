#pragma once

#include <deque>
#include <variant>

#include "base/doorbell.h"
#include "simulation/disk.h"
#include "simulation/referee.h"
#include "simulation/stage.h"

namespace safegate::simulation {

class Twin;

// One store of the disk, for one run of the process. A request takes effect after one delay and is answered after
// another, so a crash can come on either side of a write, and answers overtake each other.
class FakeStore final : public engine::Store {
 public:
  // The twin may be null.
  FakeStore(Stage& stage, Disk& disk, Twin* twin, Referee& referee, uint32_t number, Doorbell& shard);

  std::vector<engine::WaitingLane> waiting_at_start() override;
  void commit(std::unique_ptr<engine::Batch> batch) override;
  void take(std::unique_ptr<engine::Take> take) override;
  void poll(Listener& listener) override;

  bool busy() const { return committing_ || takes_ > 0; }

 private:
  using Request = std::variant<std::unique_ptr<engine::Batch>, std::unique_ptr<engine::Take>>;

  void begin(Request request);
  void carry_out(engine::Batch& batch);
  void carry_out(engine::Take& take);

  Stage& stage_;
  Disk& disk_;
  Twin* twin_;
  Referee& referee_;
  uint32_t number_;
  Doorbell& shard_;
  Duration slowest_;
  bool committing_ = false;
  size_t takes_ = 0;
  std::deque<Request> answers_;
};

}  // namespace safegate::simulation
