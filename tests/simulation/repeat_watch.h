#pragma once

#include <map>

#include "engine/store.h"
#include "simulation/stage.h"

namespace safegate::simulation {

// The referee's books on dedup keys. They know nothing of stores, so a repeat that goes to another one shows.
class RepeatWatch {
 public:
  explicit RepeatWatch(Stage& stage) : stage_(stage) {}

  void on_submitted(uint64_t ticket, const engine::Terms& terms) {
    if (terms.dedup) claims_[ticket] = *terms.dedup;
  }

  void on_written(const engine::Step& step) {
    const auto claim = claims_.find(step.ticket);
    if (claim == claims_.end()) return;
    First& first = firsts_[claim->second.key];
    if (stage_.now < first.expires) {
      stage_.require(step.verdict != engine::Verdict::stored, "a repeat of #{} was stored", first.id.sequence);
      repeats_[step.ticket] = first;
    } else if (step.verdict == engine::Verdict::stored) {
      if (first.id.sequence != 0) stage_.saw("a dedup key that was free again");
      first = {step.copy->id, claim->second.request_digest, stage_.now + claim->second.window};
    }
  }

  void on_verdict(uint64_t ticket, engine::Verdict verdict, const MessageId& id) {
    using engine::Verdict;
    const auto first = repeats_.find(ticket);
    if (first == repeats_.end()) {
      return stage_.require(verdict != Verdict::duplicate && verdict != Verdict::mismatch,
                            "ticket {} was taken for a repeat", ticket);
    }
    const bool is_same = first->second.request_digest == claims_.at(ticket).request_digest;
    stage_.saw(is_same ? "a repeat" : "another request under a dedup key");
    stage_.require(is_same ? verdict == Verdict::duplicate && id == first->second.id : verdict == Verdict::mismatch,
                   "ticket {} got the wrong answer for a repeat of #{}", ticket, first->second.id.sequence);
  }

 private:
  struct First {
    MessageId id;
    uint64_t request_digest = 0;
    Instant expires;
  };

  Stage& stage_;
  std::map<std::array<uint64_t, 2>, First> firsts_;
  // By ticket.
  std::map<uint64_t, engine::DedupClaim> claims_;
  std::map<uint64_t, First> repeats_;
};

}  // namespace safegate::simulation
