#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "simulation/simulation_context.h"
#include "store/data_folder.h"
#include "store/writer.h"
#include "support/scratch_folder.h"

namespace safegate::simulation {

// Real stores in a scratch folder. They get every request that the simulated disk gets, at the same moment, and must
// give the same answers, so what the checker finds true of the one is true of the other. The World owns it.
class ShadowStore {
 public:
  explicit ShadowStore(SimulationContext& sim) : sim_(sim) {}

  // Reopens the stores, as a new process does. `stopped` is what the simulated disk records as stopped.
  void reopen(uint32_t stores, const std::set<std::string>& stopped);

  // Returns the batch with the real store's ids and handles. Call it before the simulated disk has given out new
  // storage handles.
  engine::WriteBatch translate(const engine::WriteBatch& batch) const;
  // Each of these makes the request of the real store, and compares the result with the simulated disk's `answer`.
  void commit(uint32_t store, engine::WriteBatch translated, engine::WriteBatch& answer);
  void fetch(uint32_t store, const engine::Fetch& answer);
  // Which lanes are parked is the real store's word alone, so a lane that it fails to wake is never sent.
  std::vector<engine::WaitingLane> waiting_at_start(uint32_t store);
  void wake(uint32_t store, engine::Wakeup& wakeup) { writers_[store].wake(wakeup); }

 private:
  std::unique_ptr<Copy> translate(const Copy& copy) const;
  void learn(const Copy& real, const Copy& answer);

  SimulationContext& sim_;
  test::ScratchFolder scratch_;
  uint64_t run_ = 0;
  std::unique_ptr<store::DataFolder> folder_;
  std::optional<store::SpaceAllocator> space_;
  std::deque<store::Writer> writers_;
  // The real stores' sequences, content owners and ids, by their sequences on the simulated disk.
  std::map<uint64_t, uint64_t> sequences_{{0, 0}};
  std::map<uint64_t, uint64_t> content_owners_{{0, 0}};
  std::map<uint64_t, MessageId> ids_{{0, {}}};
};

}  // namespace safegate::simulation
