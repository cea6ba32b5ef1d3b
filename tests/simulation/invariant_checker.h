#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "simulation/dedup_checker.h"
#include "simulation/fake_disk.h"
#include "simulation/limit_checker.h"
#include "simulation/random_setup.h"
#include "simulation/reference_model.h"
#include "simulation/simulation_context.h"

namespace safegate::simulation {

// Watches every call between the scheduler and its stores, outputs and senders, keeps its own record of what must
// follow, and reports any broken invariant to the SimulationContext. The World owns it.
class InvariantChecker final : public engine::CommitListener {
 public:
  InvariantChecker(SimulationContext& sim, const FakeDisk& disk) : sim_(sim), disk_(disk) {}

  void on_setup(const Setup& setup);
  // Call this when the process has ended. If it was at rest, no work may have been cut off.
  void on_exit(bool at_rest);

  // These three return the request id under which the commit result must come.
  uint64_t on_submitted(const config::Graph& graph, const Content& content,
                        const engine::EnqueueOptions& enqueue_options);
  uint64_t on_control_change(const std::string& name, engine::ControlChange::Kind kind);
  uint64_t on_operator_request();
  void on_commit_result(uint64_t request_id, engine::CommitResult commit_result, const MessageId& id) override;

  void on_send(const Copy& copy, bool output_is_stopped);
  void on_finish(const config::Graph& graph, const Copy& copy, const engine::Outcome& outcome);

  // A copy's state on the disk before a mutation is applied.
  struct PriorState {
    StorageHandle handle;
    std::optional<CopyState> state;
    std::string component;
    bool damaged = false;
    std::optional<Copy> copy;
  };
  PriorState before(const engine::Mutation& mutation) const;
  void on_written(engine::Mutation& mutation, const PriorState& before);

  void note_activity() { last_activity_ = sim_.now; }
  // Checks that no copy is left waiting, given that no store, output or shard has anything to do before `until`.
  void on_idle(Instant until, const std::function<bool(const std::string&)>& is_stopped);
  void on_end();

  const std::vector<MessageId>& acknowledged() const { return acknowledged_; }

 private:
  // What is known of a copy since it reached its present output.
  struct OutputVisit {
    AttemptCounts tries;
    Instant not_before;
    // This number rises with each arrival at an output. It is zero if an operator put the copy there, since that does
    // not happen at one instant.
    uint64_t arrival = 0;
    bool touched_by_operator = false;
  };
  // An expected result whose mutation has not been written yet.
  struct PendingExpectation {
    ExpectedResult expectation;
    Instant time;
    uint64_t arrival = 0;
    uint32_t max_sends = 0;
    uint32_t max_copies = 0;
    engine::EnqueueOptions enqueue_options;  // Set only for a message's arrival.
  };
  // The sender's options that a copy keeps from one output to the next.
  struct RetainedOptions {
    Instant expires = kNever;
    std::string order_key;
    Owner owner;
    // The order position rises with each entry into a lane. It is zero where no order is promised: after an operator's
    // mutation, a change of destination, or a new start at the same output.
    uint64_t place = 0;
    Instant written;
  };
  using Version = std::pair<uint64_t, uint16_t>;

  PendingExpectation owe(ExpectedResult expectation, const config::Graph& graph);
  void check_limits(const Copy& copy);
  void check_order(const Copy& copy);
  void check_mutation(engine::Mutation& mutation, const PriorState& before, const PendingExpectation& owed);
  void check_mutation_without_attempt(const Copy& copy, const PriorState& before);

  void pass_on_options(engine::Mutation& mutation, const PriorState& before);
  void check_options(const Copy& copy);
  void check_failure_without_attempt(engine::Mutation& mutation, const PriorState& before);
  // Reports whether a mutation that fails the copy without an attempt may be on its way to the disk.
  bool may_fail_unsent(const Copy& copy);

  SimulationContext& sim_;
  const FakeDisk& disk_;
  LimitChecker traffic_{sim_};
  DedupChecker repeats_{sim_};
  std::map<uint64_t, OutputVisit> visits_;
  std::map<uint64_t, RetainedOptions> kept_;
  uint64_t next_place_ = 1;
  // The attempts, from their start until their mutation is written.
  std::map<Version, std::optional<PendingExpectation>> attempts_;
  std::map<uint64_t, PendingExpectation> submissions_;
  std::map<uint64_t, MessageId> stored_submissions_;
  std::set<uint64_t> open_request_ids_;
  uint64_t next_request_id_ = 1;
  uint64_t next_arrival_ = 1;
  std::vector<MessageId> acknowledged_;
  std::set<uint64_t> removed_;

  // The setups of this run of the process. A concurrency permit that was granted under one may be used under the next.
  std::vector<Setup> setups_;
  std::vector<Setup> all_setups_;
  // The attempts in flight, by output and by destination.
  std::map<std::string, uint32_t> in_flight_;
  Instant last_activity_;
};

}  // namespace safegate::simulation
