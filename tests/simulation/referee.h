#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "simulation/disk.h"
#include "simulation/random_setup.h"
#include "simulation/repeat_watch.h"
#include "simulation/rulebook.h"
#include "simulation/stage.h"
#include "simulation/traffic_watch.h"

namespace safegate::simulation {

// Watches what crosses the scheduler's seams, keeps books of its own, and tells the stage of any broken promise.
class Referee final : public engine::Waiter {
 public:
  Referee(Stage& stage, const Disk& disk) : stage_(stage), disk_(disk) {}

  void on_setup(const Setup& setup);
  // The process has ended. If it was at rest, nothing may have been cut off.
  void on_exit(bool at_rest);

  // These give the ticket under which the verdict must come.
  uint64_t on_submitted(const config::Graph& graph, const Content& content, const engine::Terms& terms);
  uint64_t on_switch(const std::string& name, engine::Switch::Kind kind);
  uint64_t on_operator_request();
  void on_verdict(uint64_t ticket, engine::Verdict verdict, const MessageId& id) override;

  void on_send(const Copy& copy, bool output_is_stopped);
  void on_finish(const config::Graph& graph, const Copy& copy, const engine::Outcome& outcome);

  // A copy's place on the disk ahead of a step.
  struct Before {
    Receipt receipt;
    std::optional<CopyState> state;
    std::string component;
    bool damaged = false;
    std::optional<Copy> copy;
  };
  Before before(const engine::Step& step) const;
  void on_written(engine::Step& step, const Before& before);

  void note_activity() { last_activity_ = stage_.now; }
  // No store, output or shard has anything to do before `until`.
  void on_lull(Instant until, const std::function<bool(const std::string&)>& is_stopped);
  void on_end();

  const std::vector<MessageId>& acknowledged() const { return acknowledged_; }

 private:
  // A copy's stay at its present output.
  struct Stay {
    Tries tries;
    Instant not_before;
    // Rises with each arrival at an output. Zero if an operator put it there, since that takes several moments.
    uint64_t arrival = 0;
    bool touched_by_operator = false;
  };
  // A ruling whose step has not been written yet.
  struct Owed {
    Ruling ruling;
    Instant time;
    uint64_t arrival = 0;
    uint32_t max_sends = 0;
    uint32_t max_copies = 0;
    engine::Terms terms;  // Of an arrival.
  };
  // What a copy keeps of its sender's terms, from one output to the next.
  struct Kept {
    Instant expires = kNever;
    std::string order_key;
    // Rises with each entry into a lane. Zero where no place is promised: after an operator's step, a change of
    // destination, or a new start at the same output.
    uint64_t place = 0;
    Instant written;
  };
  using Version = std::pair<uint64_t, uint16_t>;

  Owed owe(Ruling ruling, const config::Graph& graph);
  void check_limits(const Copy& copy);
  void check_order(const Copy& copy);
  void check_step(engine::Step& step, const Before& before, const Owed& owed);
  void check_step_without_attempt(const Copy& copy, const Before& before);

  void pass_on_terms(engine::Step& step, const Before& before);
  void check_terms(const Copy& copy);
  void check_failure_without_attempt(engine::Step& step, const Before& before);
  // Whether a step that fails it without an attempt may be on its way to the disk.
  bool may_fail_unsent(const Copy& copy);

  Stage& stage_;
  const Disk& disk_;
  TrafficWatch traffic_{stage_};
  RepeatWatch repeats_{stage_};
  std::map<uint64_t, Stay> stays_;
  std::map<uint64_t, Kept> kept_;
  uint64_t next_place_ = 1;
  // Attempts from their start until their step is written.
  std::map<Version, std::optional<Owed>> attempts_;
  std::map<uint64_t, Owed> submissions_;
  std::map<uint64_t, MessageId> stored_submissions_;
  std::set<uint64_t> open_tickets_;
  uint64_t next_ticket_ = 1;
  uint64_t next_arrival_ = 1;
  std::vector<MessageId> acknowledged_;
  std::set<uint64_t> removed_;

  // The setups of this run of the process. A place that was granted under one may be used under the next.
  std::vector<Setup> setups_;
  std::vector<Setup> all_setups_;
  // By output, and by destination.
  std::map<std::string, uint32_t> in_flight_;
  Instant last_activity_;
};

}  // namespace safegate::simulation
