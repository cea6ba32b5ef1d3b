#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/archive.h"
#include "store/ledger.h"
#include "store/lmdb.h"

// The index of the Error Queue, and of each output's Failed Queue and Failed Archive. Entries are in groups, and
// within a group in order of time, so a search merges a few groups and a commit appends to a few pages.
namespace safegate::store {

struct FailureGroup {
  engine::Queue queue;
  std::string component;
  Cause cause;
};

struct FailureEntry {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the zero of a defaulted comparison for a pointer.
  auto operator<=>(const FailureEntry&) const = default;

  WallTime time;
  // In the Error Queue, of the copy. In the others, of the message's root.
  uint64_t sequence = 0;
};

std::vector<FailureGroup> failure_groups(const Transaction& txn, engine::Queue queue);

// Visit a group's entries until the visitor returns false: from the oldest, or back from just before `bound`.
using FailureVisitor = std::function<bool(const FailureEntry&)>;
void scan_failures_up(const Transaction& txn, const FailureGroup& group, const FailureVisitor& visit);
void scan_failures_down(const Transaction& txn, const FailureGroup& group, FailureEntry bound,
                        const FailureVisitor& visit);

void erase_failure(Transaction& txn, const FailureGroup& group, FailureEntry entry);

// Adds the entries that follow from a copy's state, or with -1 takes them away, and keeps the ledger's counts in step.
void index_failures(Transaction& txn, Ledger& ledger, const Copy& copy, uint64_t sequence, uint64_t root, int change);

}  // namespace safegate::store
