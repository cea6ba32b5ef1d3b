#include "cluster/work/replica_link.h"

#include "cluster/replica/apply.h"
#include "store/error.h"
#include "store/external_index.h"
#include "store/space_allocator.h"

namespace safegate::cluster {
namespace {

constexpr Duration kRestAfterFailedProposal = 100ms;
constexpr uint64_t kInsistedBytesPerRecord = 2 * kMiB;
// Fewer syncs leave more of the disk to a broker that shares it.
constexpr Duration kHistoryLinger = 10ms;

uint64_t weight_of_entry(const Entry& entry) {
  if (const auto* insert = std::get_if<Insert>(&entry)) return weight_of(insert->message);
  const auto* advance = std::get_if<Advance>(&entry);
  return advance != nullptr ? weight_of(advance->copies) : 0;
}

}  // namespace

bool ReplicaLink::has_room_for(uint64_t bytes) const {
  const store::SpaceAllocator& space = replica_.context().space;
  return !space.full() && bytes <= space.limit();
}

bool ReplicaLink::has_stored(const MessageId& id) const {
  return store::or_exit([&] {
    return store::find_external_row(store::Transaction(*replica_.context().databases.front()), id, 0).has_value();
  });
}

void ReplicaLink::propose(std::vector<Entry> entries, OnResults done) {
  to_replica([&replica = replica_, back = context_.post, done = std::move(done),
              entries = std::make_shared<std::vector<Entry>>(std::move(entries))] {
    replica.propose(std::move(*entries), [back, done](const AppliedRecord* applied) {
      back([done, results = applied != nullptr ? std::optional(applied->effects.results) : std::nullopt] {
        done(results);
      });
    });
  });
}

void ReplicaLink::insist(std::optional<Entry> entry, Done done) {
  insisted_.emplace_back(std::move(entry), std::move(done));
  if (!is_proposing_ && !proposing_.armed()) context_.soon(proposing_);
}

// After a failure, an empty record goes first, which brings the replica up to date for drop_stored_inserts().
void ReplicaLink::propose_insisted() {
  if (insisted_.empty()) return;
  if (status().why_not_ready.load() != nullptr) {
    has_failed_ = true;
    return context_.timers.set(proposing_, context_.now() + kRestAfterFailedProposal);
  }
  std::vector<Entry> entries;
  size_t taken = 0;
  for (uint64_t bytes = 0; !has_failed_ && taken < insisted_.size() && bytes < kInsistedBytesPerRecord; ++taken) {
    if (const std::optional<Entry>& entry = insisted_[taken].first)
      bytes += weight_of_entry(entries.emplace_back(*entry));
  }
  is_proposing_ = true;
  propose(std::move(entries), [this, taken](const std::optional<std::vector<EntryResult>>& results) {
    for (size_t left = results ? taken : 0; left > 0; --left) {
      const Done done = std::move(insisted_.front().second);
      insisted_.pop_front();
      done();
    }
    if (std::exchange(has_failed_, !results) && results) drop_stored_inserts();
    is_proposing_ = false;
    context_.timers.set(proposing_, results ? Instant() : context_.now() + kRestAfterFailedProposal);
  });
}

// The log may have got a message meanwhile, from the proposal that seemed to fail or from another node. A second Insert
// is a conflict only for a minute, and after that would have a message that has ended sent again.
void ReplicaLink::drop_stored_inserts() {
  for (auto& [entry, done] : insisted_) {
    const auto* insert = entry ? std::get_if<Insert>(&*entry) : nullptr;
    if (insert != nullptr && has_stored(insert->message.root().id)) entry.reset();
  }
}

void ReplicaLink::end_lease(const CopyVersion& copy) {
  to_replica([&replica = replica_, copy] { replica.membership().set_lease(copy, false); });
}

History& ReplicaLink::history() {
  if (!is_writing_history_ && !lingering_.armed()) context_.timers.set(lingering_, context_.now() + kHistoryLinger);
  return *history_;
}

void ReplicaLink::write_history() {
  if (history_->empty() && after_history_.empty()) return;
  is_writing_history_ = true;
  const auto waiters = std::make_shared<std::vector<Done>>(std::exchange(after_history_, {}));
  const Done done = [this, waiters] {
    for (const Done& waiter : *waiters) waiter();
    is_writing_history_ = false;
    history();
  };
  to_replica([&replica = replica_, back = context_.post, done,
              history = std::exchange(history_, std::make_shared<History>())] {
    replica.write_history(history, [back, done] { back(done); });
  });
}

}  // namespace safegate::cluster
