#include "cluster/replica/replica_store.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/replica/apply.h"
#include "store/external_index.h"
#include "store/space_allocator.h"

namespace safegate::cluster {
namespace {

// The grace is long enough for a new configuration to reach every node.
constexpr Duration kMissingOutputGrace = 2min;

engine::WaitingLane lane_of(const Copy& copy) {
  const engine::StatedLimits limits =
      copy.content ? engine::StatedLimits{copy.flow_limits, copy.content->arrival.time} : engine::StatedLimits();
  return {engine::LaneName::of(copy), copy.handle.awaits_predecessor ? kNever : copy.queue_time(), limits};
}

void add_lane_of(const Copy& copy, std::vector<engine::WaitingLane>& lanes) {
  if (copy.state != CopyState::pending) return;
  if (lanes.empty() || !lanes.back().name.has(copy) || copy.flow_limits != FlowLimits())
    return lanes.push_back(lane_of(copy));
  if (!copy.handle.awaits_predecessor) lanes.back().first = std::min(lanes.back().first, copy.queue_time());
}

// Returns the size of a new message together with those that it joins, which follow it in their batch.
uint64_t bytes_of_run(const engine::Mutation* accept) {
  uint64_t bytes = accept->copy->content->size();
  while (accept->joins_next) bytes += (++accept)->copy->content->size();
  return bytes;
}

std::optional<DocumentWrite> document_of(const engine::Mutation& mutation) {
  if (!mutation.operation) return std::nullopt;
  return DocumentWrite::of(dynamic_cast<const store::DocumentChange&>(*mutation.operation));
}

}  // namespace

ReplicaStore::ReplicaStore(ReplicaContext context, std::vector<std::unique_ptr<engine::Store>> stores,
                           uint64_t last_sequence)
    : last_id_{context.run, MessageId::kExternalStore, last_sequence},
      replica_(std::move(context), std::move(stores), *this) {
  announce(replica_.writer().store().waiting_at_start());
}

void ReplicaStore::commit(std::unique_ptr<engine::WriteBatch> batch) {
  OpenBatch& open = batches_.emplace_back(OpenBatch{.batch = std::move(batch), .began = loop().now()});
  open.batch->written = true;
  open.batch->first_parked = kNever;
  std::vector<Entry> entries;
  std::vector<engine::Mutation*> local;
  for (engine::Mutation& mutation : open.batch->mutations) {
    if (mutation.gives_back || mutation.lacks_output) end_loan(mutation.copy->handle.sequence);
    if (mutation.kind == engine::Mutation::Kind::count || mutation.gives_back) {
      local.push_back(&mutation);
    } else if (mutation.lacks_output && waits_for_its_output(*mutation.copy)) {
      mutation.commit_result = engine::CommitResult::conflict;
    } else {
      add_entries(open, mutation, entries);
    }
  }
  for (const engine::ControlChange& change : open.batch->control_changes)
    entries.emplace_back(Control{change.component, change.kind});
  for (const engine::WaitingLane& lane : std::exchange(open.batch->parked, {})) replica_.writer().park(lane);
  write_local_part(open, std::move(local));

  if (!entries.empty()) {
    ++open.parts_left;
    const auto done = [this, &open](AppliedRecord* applied) {
      applied != nullptr ? take_results(open, *applied) : take_failure(open);
      end_part(open);
    };
    replica_.propose(std::move(entries), done, true);
  }
  end_part(open);
}

void ReplicaStore::add_entries(OpenBatch& open, engine::Mutation& mutation, std::vector<Entry>& entries) {
  using Kind = engine::Mutation::Kind;
  Message* copies = nullptr;
  if (mutation.kind == Kind::accept) {
    const bool is_joined = &mutation != open.batch->mutations.data() && (&mutation - 1)->joins_next;
    const engine::CommitResult refusal = is_joined ? (&mutation - 1)->commit_result : refusal_of(open, mutation);
    mutation.commit_result = refusal;
    if (refusal != engine::CommitResult::stored && !mutation.dedup) return;
    ++last_id_.sequence;
    Accept accept{message_of(mutation, last_id_),
                  mutation.dedup,
                  document_of(mutation),
                  mutation.inputs,
                  mutation.joins_next,
                  refusal};
    // A sender that is past its quota must not fill the brokers and the log with what is refused.
    for (size_t i = 0; refusal != engine::CommitResult::stored && i < accept.message.copies.size(); ++i)
      accept.message.copies[i].content = std::make_shared<Content>();
    copies = &std::get<Accept>(entries.emplace_back(std::move(accept))).message;
  } else if (mutation.kind == Kind::advance) {
    const engine::Mutation* before = open.logged.empty() ? nullptr : open.logged.back().first;
    if (mutation.basis && (before == nullptr || before->basis != mutation.basis))
      entries.emplace_back(Insert{*mutation.basis, Insert::Reason::revived});
    copies = &std::get<Advance>(entries.emplace_back(Advance::of(mutation))).copies;
  } else if (mutation.kind == Kind::remove) {
    entries.emplace_back(Remove{CopyVersion::of(*mutation.copy)});
  } else {
    entries.emplace_back(*document_of(mutation));
  }
  open.logged.emplace_back(&mutation, entries.size() - 1);
  for (size_t i = 0; copies != nullptr && dispatch_ != Dispatch::on && i < copies->copies.size(); ++i)
    copies->copies[i].held = false;
}

// Every node must give an entry the same result, so only the node that takes a message judges the room for it.
engine::CommitResult ReplicaStore::refusal_of(OpenBatch& open, const engine::Mutation& accept) {
  store::SpaceAllocator& space = replica_.context().space;
  if (space.full() || bytes_of_run(&accept) > space.limit()) return engine::CommitResult::full;
  if (accept.max_stored == 0) return engine::CommitResult::stored;
  const std::string& sender = accept.copy->owner.sender;
  const uint64_t bytes = accept.copy->content->size();
  if (space.stored_by(store::kExternalCopyStore, sender) + quota_bytes_[sender] + bytes > accept.max_stored)
    return engine::CommitResult::over_quota;
  quota_bytes_[sender] += bytes;
  open.quota_bytes[sender] += bytes;
  return engine::CommitResult::stored;
}

// Another node may have been reloaded first, and this one may yet be.
bool ReplicaStore::waits_for_its_output(const Copy& copy) {
  const uint64_t output = hash_of_component(copy.component);
  if (!replica_.membership().has_another_node(output)) return false;
  const auto [missing, is_new] = missing_since_.try_emplace(output, loop().now());
  if (is_new)
    log::warn("cluster: this node leads and lacks the output {}, whose messages wait for a reload", copy.component);
  if (loop().now() > missing->second + kMissingOutputGrace) return false;
  set_aside(copy, output);
  return true;
}

// Holds, counts and health are the node's own.
void ReplicaStore::write_local_part(OpenBatch& open, std::vector<engine::Mutation*> local) {
  std::vector<HealthChange> health;
  for (const engine::Mutation& mutation : open.batch->mutations) {
    if (mutation.health) health.push_back(HealthChange::of(mutation));
  }
  if (local.empty() && health.empty()) return;
  ++open.parts_left;
  const auto work = [local = std::move(local), health = std::move(health)](store::WriteTransaction& write_txn) {
    for (engine::Mutation* mutation : local) mutation->commit_result = write_txn.apply(*mutation);
    for (const HealthChange& change : health) change.write(write_txn);
  };
  replica_.writer().write({.work = work, .done = [this, &open] { end_part(open); }});
}

void ReplicaStore::take_results(OpenBatch& open, AppliedRecord& applied) {
  std::vector<engine::WaitingLane> lanes;
  const auto take_copy = [&](Copy& own, const Copy& stored) {
    std::tie(own.id, own.identity, own.handle) = std::tie(stored.id, stored.identity, stored.handle);
    if (own.state != CopyState::pending) return;
    if (dispatch_ == Dispatch::on && own.held == stored.held) {
      if (stored.held && !stored.handle.awaits_predecessor) lend(stored);
      return;
    }
    own.handle.awaits_predecessor = true;
    stored.held && !stored.handle.awaits_predecessor ? set_aside(stored) : add_lane_of(stored, lanes);
  };
  for (const auto& [mutation, index] : open.logged) {
    const EntryResult& result = applied.effects.results[index];
    const engine::Mutation& stored = applied.effects.mutations[index];
    mutation->commit_result = result.result;
    if (mutation->kind == engine::Mutation::Kind::accept) mutation->copy->id = result.holder;
    if (!stored.copy) continue;
    if (!stored.only_adds_children) end_loan(stored.copy->handle.sequence);
    take_copy(*mutation->copy, *stored.copy);
    for (size_t i = 0; i < stored.children.size(); ++i) take_copy(*mutation->children[i], *stored.children[i]);
  }
  announce(std::move(lanes));
}

// The scheduler keeps an outcome that is `full`, and commits it again. If the first try has been applied after all, the
// second is a conflict. At a stop there is no time for that, and the next leader repeats the attempt.
void ReplicaStore::take_failure(OpenBatch& open) {
  using enum engine::CommitResult;
  open.batch->written = is_winding_down_ && open.batch->control_changes.empty();
  for (const auto& [mutation, index] : open.logged) {
    mutation->commit_result = mutation->commit_listener != nullptr ? unavailable : is_winding_down_ ? conflict : full;
  }
}

void ReplicaStore::end_part(OpenBatch& open) {
  if (--open.parts_left > 0) return;
  for (const auto& [sender, bytes] : open.quota_bytes) quota_bytes_[sender] -= bytes;
  for (; !batches_.empty() && batches_.front().parts_left == 0; batches_.pop_front()) {
    batches_.front().batch->took = loop().now() - batches_.front().began;
    notify(std::move(batches_.front().batch));
  }
}

void ReplicaStore::on_applied(AppliedRecord& applied) {
  ExternalCommit commit;
  commit.batch.control_changes = applied.effects.controls;
  std::erase_if(commit.batch.control_changes, [](const auto& change) { return !change.stops_or_starts(); });
  std::vector<engine::WaitingLane> lanes;
  for (engine::Mutation& mutation : applied.effects.mutations) {
    if (!mutation.copy) continue;
    if (!mutation.only_adds_children) end_loan(mutation.copy->handle.sequence);
    // A copy is held if this node's scheduler proposed it, and has given up waiting for the disk.
    mutation.each_copy([&](const std::unique_ptr<Copy>& copy) {
      const bool is_held = copy->state == CopyState::pending && copy->held && !copy->handle.awaits_predecessor;
      is_held ? set_aside(*copy) : add_lane_of(*copy, lanes);
    });
    mutation.by_operator &= is_leader();
    if (mutation.kind == engine::Mutation::Kind::advance) commit.batch.mutations.push_back(std::move(mutation));
  }
  if (!commit.batch.empty()) notify(std::move(commit));
  announce(std::move(lanes));
}

void ReplicaStore::announce(std::vector<engine::WaitingLane> lanes) { on_lanes(std::move(lanes), kNever); }

void ReplicaStore::on_lanes(std::vector<engine::WaitingLane> woken, Instant first_parked) {
  if (dispatch_ == Dispatch::off) {
    for (engine::WaitingLane& lane : woken) unannounced_.emplace(std::move(lane.name), lane.first);
  } else if (!woken.empty() || first_parked != kNever) {
    notify(ExternalCommit{{.written = true, .woken = std::move(woken), .first_parked = first_parked}});
  }
}

void ReplicaStore::park_unannounced() {
  for (const auto& [name, first] : std::exchange(unannounced_, {})) replica_.writer().park({name, first});
}

void ReplicaStore::on_leadership(bool leads) {
  ++term_;
  if (!leads) {
    dispatch_ = Dispatch::off;
    for (auto& each : std::exchange(fetches_, {})) fetch(std::move(each));
    return notify(Recall());
  }
  release_set_aside();
  dispatch_ = Dispatch::parking;
  park_unannounced();
  replica_.writer().write({.done = [this, term = term_] {
    if (term != term_) return;
    dispatch_ = Dispatch::waking;
    on_lanes({}, Instant());
    if (wakeup_) wake(std::move(wakeup_));
  }});
}

void ReplicaStore::wake(std::unique_ptr<engine::Wakeup> wakeup) {
  if (!is_leader()) {
    wakeup_ = std::move(wakeup);
    return;
  }
  wakeup->until = std::max(wakeup->until, loop().now());
  wakeup_term_ = term_;
  replica_.writer().store().wake(std::move(wakeup));
}

void ReplicaStore::on_woken(std::unique_ptr<engine::Wakeup> wakeup) {
  notify(std::move(wakeup));
  if (dispatch_ != Dispatch::waking || wakeup_term_ != term_) return;
  dispatch_ = Dispatch::on;
  for (auto& fetch : std::exchange(fetches_, {})) begin_fetch(std::move(fetch));
}

// A follower's lanes find nothing. One that stays in use would never look again, so it is parked, and woken when the
// node leads.
void ReplicaStore::fetch(std::unique_ptr<engine::Fetch> fetch) {
  if (dispatch_ == Dispatch::on) return begin_fetch(std::move(fetch));
  if (dispatch_ != Dispatch::off) return fetches_.push_back(std::move(fetch));
  unannounced_.emplace(fetch->lane, Instant());
  notify(std::move(fetch));
}

void ReplicaStore::begin_fetch(std::unique_ptr<engine::Fetch> fetch) {
  ++fetches_begun_;
  replica_.writer().store().fetch(std::move(fetch));
}

// The heartbeat that ends a lease can be read before a slow disk has the outcome, or while a fetch has the old copy.
void ReplicaStore::on_leased_outcome(const CopyVersion& copy) {
  outdated_[copy] = UINT64_MAX;
  replica_.writer().write({.done = [this, copy] { outdated_[copy] = fetches_begun_; }});
}

bool ReplicaStore::is_sent_elsewhere(const CopyVersion& copy) {
  return outdated_.contains(copy) || replica_.membership().is_leased(copy);
}

void ReplicaStore::on_fetched(std::unique_ptr<engine::Fetch> fetch) {
  ++fetches_ended_;
  if (std::ranges::any_of(fetch->copies, [](const auto& copy) { return copy->damaged; }))
    replica_.restore_after_damage();
  std::erase_if(fetch->copies, [this](const std::unique_ptr<Copy>& copy) {
    // A copy loses its hold when an offered one goes ahead of it, though its attempt may have begun.
    const auto loan = loans_.find(copy->handle.sequence);
    if (loan != loans_.end() && loan->second.copy == CopyVersion::of(*copy)) return true;
    const bool may_go = dispatch_ == Dispatch::on && !is_sent_elsewhere(CopyVersion::of(*copy));
    may_go ? lend(*copy) : set_aside(*copy);
    return !may_go;
  });
  notify(std::move(fetch));
}

void ReplicaStore::lend(const Copy& copy) {
  const bool needs_leader =
      copy.rank != kNever || copy.flow_limits != FlowLimits() || replica_.context().constrains(copy);
  loans_[copy.handle.sequence] = {CopyVersion::of(copy), needs_leader};
}

void ReplicaStore::end_loan(uint64_t sequence) {
  if (const auto loan = loans_.extract(sequence); loan && has_resigned_)
    replica_.membership().set_lease(loan.mapped().copy, false);
}

void ReplicaStore::wind_down() {
  is_winding_down_ = true;
  notify(Recall());
}

// The others need not wait while this node's last attempts end, since those can go on under leases. But a lease would
// neither keep an ordered output's next copy from overtaking, nor count against the next leader's limits.
void ReplicaStore::resign_if_possible() {
  if (!is_winding_down_ || has_resigned_ ||
      std::ranges::any_of(loans_, [](const auto& each) { return each.second.needs_leader; })) {
    return;
  }
  has_resigned_ = true;
  for (const auto& [sequence, loan] : loans_) replica_.membership().set_lease(loan.copy, true);
  replica_.resign();
}

void ReplicaStore::set_aside(const Copy& copy, uint64_t missing_output) {
  set_aside_.push_back({copy.handle, CopyVersion::of(copy), missing_output});
}

void ReplicaStore::on_tick() {
  std::erase_if(outdated_, [this](const auto& each) { return each.second <= fetches_ended_; });
  park_unannounced();
  release_set_aside();
  resign_if_possible();
}

void ReplicaStore::release_set_aside() {
  const Membership& membership = replica_.membership();
  std::erase_if(missing_since_, [&](const auto& each) { return !membership.has_another_node(each.first); });
  const auto stays = [&](const SetAside& each) {
    if (dispatch_ == Dispatch::off) return false;
    if (each.missing_output == 0) return is_sent_elsewhere(each.copy);
    const auto since = missing_since_.find(each.missing_output);
    return since != missing_since_.end() && loop().now() <= since->second + kMissingOutputGrace;
  };
  const auto first_free = std::stable_partition(set_aside_.begin(), set_aside_.end(), stays);
  if (first_free == set_aside_.end()) return;
  const auto given_back = std::make_shared<std::vector<engine::Mutation>>();
  const auto work = [given_back, free = std::vector(first_free, set_aside_.end())](store::WriteTransaction& write_txn) {
    given_back->clear();
    write_txn.flush_slots();
    for (const SetAside& each : free) {
      const store::Slot& slot = write_txn.slot(each.handle.sequence);
      if (slot.state != CopyState::pending || slot.version != each.handle.version) continue;
      auto copy = std::make_unique<Copy>(write_txn.read_state(each.handle.sequence));
      write_txn.apply(given_back->emplace_back(engine::Mutation{.copy = std::move(copy), .gives_back = true}));
    }
  };
  set_aside_.erase(first_free, set_aside_.end());
  replica_.writer().write({.work = work, .done = [this, given_back] {
                             std::vector<engine::WaitingLane> lanes;
                             for (const engine::Mutation& mutation : *given_back) add_lane_of(*mutation.copy, lanes);
                             announce(std::move(lanes));
                           }});
}

void ReplicaStore::notify(Notification notification) {
  notifications_.push_back(std::move(notification));
  if (!wake_loop_.armed()) loop().soon(wake_loop_);
}

void ReplicaStore::poll(Listener& listener, bool takes_batch) {
  replica_.poll();
  while (!notifications_.empty()) {
    const bool is_batch = std::holds_alternative<std::unique_ptr<engine::WriteBatch>>(notifications_.front());
    if (is_batch && !std::exchange(takes_batch, false)) return;
    Notification next = std::move(notifications_.front());
    notifications_.pop_front();
    if (auto* batch = std::get_if<std::unique_ptr<engine::WriteBatch>>(&next)) {
      listener.on_committed(std::move(*batch));
      if (!notifications_.empty()) loop().soon(wake_loop_);
    } else if (auto* commit = std::get_if<ExternalCommit>(&next)) {
      commit->batch.written = true;
      listener.on_external_commit(commit->batch);
    } else if (auto* fetch = std::get_if<std::unique_ptr<engine::Fetch>>(&next)) {
      listener.on_fetched(std::move(*fetch));
    } else if (auto* wakeup = std::get_if<std::unique_ptr<engine::Wakeup>>(&next)) {
      listener.on_woken(std::move(*wakeup));
    } else if (const auto* done = std::get_if<Done>(&next)) {
      (*done)();
    } else {
      listener.on_recalled();
    }
  }
}

}  // namespace safegate::cluster
