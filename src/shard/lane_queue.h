#pragma once

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/fifo.h"
#include "engine/store.h"
#include "shard/send_budget.h"

namespace safegate::shard {

// The versions that operators' mutations gave to copies, by sequence.
using OperatorVersions = std::unordered_map<uint64_t, uint16_t>;

bool is_superseded(const Copy& copy, const OperatorVersions& versions);

// A lane's copies that have not started: the front of them in memory, which is charged to the shard's budget, and the
// time at which the rest is due. The Lane owns it; call it only on that shard's thread.
class LaneQueue {
 public:
  explicit LaneQueue(SendBudget& budget) : budget_(budget) {}

  // The copies in memory, in the order in which they are to go.
  bool empty() const { return copies_.empty(); }
  size_t size() const { return copies_.size(); }
  uint64_t bytes() const { return bytes_; }
  const Copy& front() const { return *copies_[0]; }
  void push(std::unique_ptr<Copy> copy, bool by_rank);
  void push_front(std::unique_ptr<Copy> copy);
  std::unique_ptr<Copy> pop();
  void erase_if(const std::function<bool(const Copy&)>& goes);
  // Drops the outdated copies, and those that the unanswered fetch brings.
  void supersede(const std::shared_ptr<const OperatorVersions>& versions);

  bool has_untried() const;
  // Brings forward the copy that says most about whether the receiver is up: one that has not been tried, and if
  // possible the newest whose target is not that of the last failure.
  void choose_probe(Instant now);
  void note_failure(const Copy& copy);

  // The copies that are to stay in memory through the commit that they are in.
  uint32_t expected() const { return expected_; }
  uint64_t expected_bytes() const { return expected_bytes_; }
  // Adds such a copy, or with -1 takes it away.
  void expect(uint64_t bytes, int change);

  // The queue time of the first copy that is only in the store, leaving out and including the unanswered fetch.
  Instant first_stored() const { return first_stored_; }
  Instant stored_from() const { return std::min(first_stored_, fetching_from_); }
  void expect_stored(Instant first) { first_stored_ = std::min(first_stored_, first); }
  // The size of the next copy. That of a stored one is a guess until a fetch has found it too large.
  uint64_t next_stored_bytes() const { return stored_bytes_; }
  uint64_t next_bytes() const { return empty() ? stored_bytes_ : footprint(front()); }

  bool is_fetching() const { return fetching_bytes_ != 0; }
  void begin_fetch(uint64_t bytes);
  // Call this once the fetch's copies have been pushed.
  void end_fetch(const engine::Fetch& fetch);

  // How many copies the next fetch asks for.
  uint32_t fetch_size = 8;

 private:
  void count(uint64_t bytes, int change);
  void drop_superseded(const OperatorVersions& versions);

  SendBudget& budget_;
  Fifo<std::unique_ptr<Copy>> copies_;
  uint64_t bytes_ = 0;
  uint32_t expected_ = 0;
  uint64_t expected_bytes_ = 0;
  // The hash of the target of the last attempt that failed.
  size_t failed_target_ = 0;

  Instant first_stored_ = kNever;
  uint64_t stored_bytes_ = 0;
  Instant fetching_from_ = kNever;
  uint64_t fetching_bytes_ = 0;
  std::vector<std::shared_ptr<const OperatorVersions>> superseded_while_fetching_;
};

}  // namespace safegate::shard
