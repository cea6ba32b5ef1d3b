#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "engine/store.h"
#include "net/loop.h"

namespace safegate::cluster {

using OnVerdict = std::function<void(engine::Verdict, const MessageId&)>;

// Writes to the node's own store, in the order in which it is asked. It belongs to the loop's thread.
class Clerk final : private engine::Waiter {
 public:
  Clerk(net::Loop& loop, engine::StepSink& store) : loop_(loop), store_(store) {}

  // `done` is called once it is on disk or refused, never from within the call.
  void write(engine::Step step, OnVerdict done);
  void write(engine::Switch change, OnVerdict done);
  // History and tallies, which nothing waits for. They are dropped if the disk is full or far behind.
  void note(engine::Step step);

  bool is_idle() const { return notes_.empty() && waiting_.empty(); }

 private:
  void on_verdict(uint64_t ticket, engine::Verdict verdict, const MessageId& id) override;
  void hand_over_notes();
  template <typename Item>
  void hand_over(Item item, OnVerdict done);

  net::Loop& loop_;
  engine::StepSink& store_;
  std::unordered_map<uint64_t, OnVerdict> waiting_;
  uint64_t next_ticket_ = 0;
  std::vector<engine::Step> notes_;
  uint64_t noted_bytes_ = 0;
  Timer lingering_{[this] { hand_over_notes(); }};
  // The store's scheduler may have had its part of this turn already.
  Timer another_turn_{[] {}};
};

// A step that names a copy and has no content.
engine::Step step_about(engine::Step::Kind kind, const MessageId& id, const Lineage& lineage = {});

}  // namespace safegate::cluster
