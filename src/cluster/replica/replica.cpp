#include "cluster/replica/replica.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/replica/apply.h"
#include "cluster/replica/export.h"
#include "store/error.h"
#include "store/expiry.h"
#include "store/external_index.h"
#include "store/space_allocator.h"

namespace safegate::cluster {
namespace {

constexpr Duration kReplicaTick = 100ms, kExpiryPeriod = 1s, kRestAfterRestore = 10min, kLeaseWithoutDisk = 5s;
// After this, senders get 503. Their messages may still be delivered, as after any answer that is lost.
constexpr Duration kProposalTimeout = 5s;
constexpr uint64_t kProposedBytesPerSecond = 4 * kMiB;
constexpr uint64_t kMaxUnappliedBytes = 32 * kMiB;

std::vector<std::unique_ptr<LocalWriter>> writers_of(const LoopContext& context,
                                                     std::vector<std::unique_ptr<engine::Store>> stores) {
  std::vector<std::unique_ptr<LocalWriter>> writers;
  for (auto& store : stores) writers.push_back(std::make_unique<LocalWriter>(context, std::move(store)));
  return writers;
}

LogPosition stored_position(const store::Database& database) {
  return store::or_exit([&] { return Bookmark::read(store::Transaction(database)).position; });
}

uint64_t room_for(const Record& record) {
  uint64_t room = 0;
  for (const Entry& entry : record.entries) {
    if (const auto* insert = std::get_if<Insert>(&entry)) room += weight_of(insert->message);
    if (const auto* accept = std::get_if<Accept>(&entry)) room += weight_of(accept->message);
  }
  return room;
}

}  // namespace

void ReplicaContext::read_next(const std::shared_ptr<Export>& source,
                               std::function<void(std::vector<Entry>)> done) const {
  in_background([source, post = loop.post, done = std::move(done)] {
    post([done, entries = std::make_shared<std::vector<Entry>>(source->next())] { done(std::move(*entries)); });
  });
}

Replica::Replica(ReplicaContext context, std::vector<std::unique_ptr<engine::Store>> stores, Observer& observer)
    : context_(std::move(context)),
      observer_(observer),
      writers_(writers_of(context_.loop, std::move(stores))),
      log_(context_.loop, context_.run, stored_position(*context_.databases.front()), *this),
      membership_(context_.loop, context_.node, context_.run,
                  {.post =
                       [this](Heartbeat heartbeat) {
                         Record record = new_record();
                         record.heartbeat = std::move(heartbeat);
                         log_.post(pack_record(context_.loop.codec, record));
                       },
                   .take_admitted = context_.take_admitted}),
      joiner_(context_, writers_,
              {.propose =
                   [this](std::vector<Entry> entries, const std::function<void(bool)>& done) {
                     post(
                         std::move(entries), [done](const AppliedRecord* applied) { done(applied != nullptr); }, false);
                   },
               .hold_dispatch = [this](bool holds) { membership_.hold_dispatch(holds); },
               .on_joined =
                   [this] {
                     context_.on_documents_changed({});
                     log_.erase_former_epochs();
                     tick();
                   }}),
      generation_has_entries_(log_.position().next > 0) {
  writer().observe(observer);
  context_.loop.broker.start(*this);
  context_.loop.soon(ticking_);
}

// The committers run writes that refer to the other members.
Replica::~Replica() { writers_.clear(); }

void Replica::on_connected() {
  Broker& broker = context_.loop.broker;
  broker.declare(dead_letter_stream(), [] {});
  for (size_t number = 0; number < kWorkQueues; ++number) broker.declare(work_queue(number), [] {});
  broker.declare(leader_queue(), [] {});
  broker.declare(canary_queue(), [this] {
    has_declared_ = true;
    status_.has_work_queues = true;
    policies_.run();
    log_.on_connected();
  });
}

void Replica::on_disconnected() {
  has_declared_ = false;
  policies_.on_disconnected();
  log_.on_disconnected();
  for (const auto& [number, done] : std::exchange(counts_, {})) done(std::nullopt);
}

void Replica::on_interrupted() {
  ++round_;
  is_caught_up_ = false;
  expire_at_ = {};
  membership_.on_interrupted();
  joiner_.on_interrupted();
  snapshots_.on_interrupted();
  legacy_importer_.stop();
  dead_letter_importer_.stop();
  update_status();
  fail_proposals_before(UINT64_MAX);
}

void Replica::on_restore(const LogPosition& position) {
  status_.is_current = false;
  joiner_.on_restore(position);
}

void Replica::on_generation(const LogPosition& position, bool is_own_seal) {
  generation_has_entries_ = false;
  const auto work = [position](store::WriteTransaction& write_txn) {
    Bookmark bookmark = Bookmark::read(write_txn.txn());
    bookmark.position = position;
    bookmark.write(write_txn.txn());
  };
  const auto done = [this, position, is_own_seal, round = round_] {
    if (is_own_seal && round == round_) snapshots_.on_own_seal(position.generation);
  };
  writer().write({.work = work, .done = done, .is_alone = true});
}

void Replica::on_caught_up() {
  writer().write({.done = [this, round = round_] {
    observer_.after_notifications([this, round] {
      if (round != round_) return;
      is_caught_up_ = true;
      lacks_key_ = false;
      if (joiner_.has_joined()) log_.erase_former_epochs();
      tick();
    });
  }});
}

Record Replica::new_record() const {
  const ClockReading now = context_.loop.clock.read();
  return {.node = context_.node, .time = now.wall, .instant = now.instant};
}

void Replica::propose(std::vector<Entry> entries, OnApplied done, bool is_quiet) {
  if (why_not_ready() != nullptr) return done(nullptr);
  for (const Entry& entry : entries) {
    const auto* insert = std::get_if<Insert>(&entry);
    for (size_t i = 0; insert != nullptr && i < insert->leased.size(); ++i)
      membership_.set_lease(CopyVersion::of(insert->message.copies[insert->leased[i]]), true);
  }
  post(std::move(entries), std::move(done), is_quiet);
}

void Replica::catch_up(std::function<void(bool)> done) {
  propose({}, [this, done = std::move(done)](const AppliedRecord* applied) {
    applied == nullptr ? done(false) : observer_.after_notifications([done] { done(true); });
  });
}

void Replica::post(std::vector<Entry> entries, OnApplied done, bool is_quiet) {
  Record record = new_record();
  record.entries = std::move(entries);
  std::string payload = pack_record(context_.loop.codec, record);
  const Instant deadline = record.instant + kProposalTimeout + payload.size() / kProposedBytesPerSecond * 1s;
  proposals_[log_.post(std::move(payload))] = {std::move(record), std::move(done), is_quiet, deadline};
}

void Replica::propose_import(std::vector<Entry> entries,
                             const std::function<void(const std::vector<EntryResult>*)>& done) {
  const auto on_applied = [done](const AppliedRecord* applied) {
    done(applied != nullptr ? &applied->effects.results : nullptr);
  };
  post(std::move(entries), on_applied, false);
}

void Replica::fail_proposals_before(uint64_t number) {
  std::vector<OnApplied> failed;
  while (!proposals_.empty() && proposals_.begin()->first < number) {
    log_.forget(proposals_.begin()->first);
    failed.push_back(std::move(proposals_.extract(proposals_.begin()).mapped().done));
  }
  for (const OnApplied& done : failed) done(nullptr);
}

// The disk may stay full or hang for long, and these records are then applied as another node's would be.
void Replica::fail_applying() {
  std::vector<OnApplied> failed;
  for (OnApplied& done : applying_) {
    if (done) failed.push_back(std::exchange(done, nullptr));
  }
  for (const OnApplied& done : failed) done(nullptr);
}

Status Replica::on_record(ReplicatedLog::Record&& record) {
  if (record.own_number != 0) fail_proposals_before(record.own_number);
  Proposal proposal{};
  if (auto own = proposals_.extract(record.own_number)) {
    proposal = std::move(own.mapped());
  } else {
    Result<std::optional<Record>> unpacked = unpack_record(context_.loop.codec, record.payload);
    lacks_key_ = !unpacked;
    if (!unpacked) return unpacked.error();
    if (!*unpacked) {
      log::error("cluster: entry {} of the log cannot be read, and is passed over", record.after.next - 1);
      return Ok{};
    }
    proposal.record = std::move(**unpacked);
  }
  hear(record.writer, proposal.record);
  if (proposal.done || !proposal.record.entries.empty())
    apply(std::move(proposal), record.after, record.payload.size());
  return Ok{};
}

void Replica::hear(uint64_t writer, const Record& record) {
  for (const Entry& entry : record.entries) {
    const auto* insert = std::get_if<Insert>(&entry);
    if (insert == nullptr) continue;
    for (const uint64_t key : insert->leased) {
      if (key < insert->message.copies.size())
        membership_.on_lease(writer, record.node, CopyVersion::of(insert->message.copies[key]));
    }
  }
  if (!record.heartbeat) return;
  membership_.on_heartbeat(writer, record);
  if (is_caught_up_ && writer != context_.run) context_.on_admitted_elsewhere(record.heartbeat->admitted);
  update_status();
}

void Replica::apply(Proposal proposal, const LogPosition& after, uint64_t bytes) {
  const bool is_counted = proposal.record.node == context_.node && !membership_.is_name_taken();
  const auto applied = std::make_shared<AppliedRecord>(AppliedRecord{std::move(proposal.record), is_counted, after});
  const bool has_entries = !applied->record.entries.empty();
  generation_has_entries_ |= has_entries;
  unapplied_bytes_ += bytes;
  log_.pause(unapplied_bytes_ > kMaxUnappliedBytes);

  LocalWriter::Write write{.room = room_for(applied->record)};
  if (has_entries) {
    write.work = [this, applied](store::WriteTransaction& write_txn) {
      apply_record(write_txn, context_.space.retention(store::kExternalCopyStore), *applied);
    };
  }
  applying_.push_back(std::move(proposal.done));
  write.done = [this, applied, bytes, has_entries, is_quiet = proposal.is_quiet] {
    const OnApplied done = std::move(applying_.front());
    applying_.pop_front();
    unapplied_bytes_ -= bytes;
    log_.pause(unapplied_bytes_ > kMaxUnappliedBytes);
    spread_effects(*applied);
    if (has_entries && !(is_quiet && done)) observer_.on_applied(*applied);
    if (done) done(applied.get());
  };
  writer().write(std::move(write));
  // The committer gets the record only in a later turn of the loop, so it may still be read here.
  for (const Entry& entry : applied->record.entries) {
    const auto* advance = std::get_if<Advance>(&entry);
    if (advance != nullptr && membership_.is_leased(CopyVersion::of(advance->copies.root())))
      observer_.on_leased_outcome(CopyVersion::of(advance->copies.root()));
  }
}

// The node's other stores have only what it stored before it joined.
void Replica::spread_effects(const AppliedRecord& applied) {
  if (!applied.effects.documents.empty()) context_.on_documents_changed(applied.effects.documents);
  legacy_importer_.on_documents_changed(applied.effects.documents);
  for (const Owner& flow : applied.effects.flows_to_close) context_.close_breakers(flow);
  for (const MessageId& id : applied.effects.superseded) {
    if (id.store < writers_.size())
      writers_[id.store]->write({.work = [id](store::WriteTransaction& write_txn) { erase_original(write_txn, id); }});
  }
  for (const engine::ControlChange& change : applied.effects.controls) {
    for (size_t store = 1; !change.stops_or_starts() && store < writers_.size(); ++store)
      writers_[store]->write({.work = [change](store::WriteTransaction& write_txn) { write_txn.apply(change); }});
  }
}

void Replica::write_history(const std::shared_ptr<History>& history, Done done) {
  writer().write(
      {.work = [history](store::WriteTransaction& write_txn) { history->write(write_txn); }, .done = std::move(done)});
}

bool Replica::restore_after_damage() {
  if (context_.loop.now() < restore_from_) return false;
  restore_from_ = context_.loop.now() + kRestAfterRestore;
  log::error("cluster: a waiting message is damaged on this node's disk, so the node loads what waits from the broker");
  log_.restore();
  return true;
}

void Replica::resign() {
  membership_.beat();
  catch_up([this](bool /*is_told*/) { has_resigned_ = true; });
}

void Replica::count_batches_in_broker(std::function<void(std::optional<uint64_t>)> done) {
  if (!has_declared_) return done(std::nullopt);
  counts_[++last_count_] = std::move(done);
  const auto sum = std::make_shared<uint64_t>();
  for (size_t number = 0; number < kWorkQueues; ++number) {
    context_.loop.broker.count(work_queue(number), [this, sum, number, own = last_count_](auto count) {
      *sum += count ? count->messages : 0;
      if (number + 1 == kWorkQueues) counts_.extract(own).mapped()(*sum);
    });
  }
}

void Replica::poll() {
  for (const auto& each : writers_) each->poll();
}

bool Replica::is_idle() const {
  return proposals_.empty() && std::ranges::all_of(writers_, [](const auto& each) { return each->is_idle(); });
}

void Replica::tick() {
  const Instant now = context_.loop.now();
  context_.loop.timers.set(ticking_, now + kReplicaTick);
  if (!proposals_.empty() && now >= proposals_.begin()->second.deadline) fail_proposals_before(UINT64_MAX);
  if (has_declared_ && !context_.loop.broker.trouble()) policies_.run();
  const bool has_disk = writer().trouble() == nullptr;
  // An offer that waits for this node's disk must not keep the whole cluster from sending.
  if (!has_disk) {
    membership_.hold_dispatch(false);
    fail_applying();
  }
  // The outcome of a leased copy cannot be proposed without the disk, so the leader would wait for it as long.
  if (has_disk) had_disk_ = now;
  if (now > had_disk_ + kLeaseWithoutDisk) membership_.end_leases();
  if (is_caught_up_) {
    membership_.tick(!has_resigned_ && joiner_.has_joined() && has_disk);
    if (!context_.loop.broker.trouble()) joiner_.tick();
    if (joiner_.has_joined()) legacy_importer_.tick(membership_.leads());
  }
  update_status();
  if (role_ == Role::leader) {
    snapshots_.tick(generation_has_entries_);
    if (now >= expire_at_) expire_errors();
  }
  role_ == Role::leader ? dead_letter_importer_.tick() : dead_letter_importer_.stop();
  observer_.on_tick();
}

// Each node would expire an error at its own time, so the leader tells them all.
void Replica::expire_errors() {
  const store::Retention retention = context_.space.retention(store::kExternalCopyStore);
  expire_at_ = context_.loop.now() + kExpiryPeriod;
  if (!retention.errors && !retention.lockers) return;
  expire_at_ = kNever;
  const auto entries = std::make_shared<std::vector<Entry>>();
  const auto work = [entries, retention](store::WriteTransaction& write_txn) {
    entries->clear();
    write_txn.flush_slots();
    for (const uint64_t sequence : store::find_expired_errors(write_txn, retention)) {
      if (const Copy copy = write_txn.read_state(sequence); copy.is_external())
        entries->emplace_back(Expire{CopyVersion::of(copy)});
    }
  };
  const auto done = [this, entries] {
    expire_at_ = context_.loop.now() + kExpiryPeriod;
    if (entries->empty()) return;
    expire_at_ = kNever;
    propose(std::move(*entries), [this](const AppliedRecord*) { expire_at_ = {}; });
  };
  writer().write({.work = work, .done = done});
}

const char* Replica::why_not_ready() const {
  if (lacks_key_) return PacketCodec::kLacksKey;
  if (const std::optional<std::string_view> trouble = context_.loop.broker.trouble()) return trouble->data();
  if (!is_caught_up_) return "This node is reading what the cluster did while it was away.";
  if (membership_.is_name_taken()) return "Another node runs under this node's name. Set cluster.node.";
  if (!joiner_.has_joined()) return "This node is handing the cluster what it has stored of its own.";
  if (const char* const why = writers_.front()->trouble()) return why;
  if (const char* const why = legacy_importer_.why_not_ready()) return why;
  return membership_.is_in_touch() ? nullptr : "This node is more than five seconds behind the cluster's log.";
}

void Replica::update_status() {
  const char* const why = why_not_ready();
  if (const char* const before = status_.why_not_ready.exchange(why); why == nullptr && before != nullptr) {
    log::info("cluster: this node is ready");
  } else if (why != nullptr && before == nullptr && context_.loop.broker.is_connected()) {
    log::error("cluster: intake answers 503. {}", why);
  }
  if (why == nullptr) status_.is_current = true;
  status_.is_broker_blocked = context_.loop.broker.is_blocked();
  status_.may_use_work_queues = policies_.are_queues_safe();

  const bool leads = why == nullptr && membership_.leads() && !membership_.is_dispatch_held();
  if (!leads && std::exchange(role_, Role::follower) == Role::leader) {
    status_.leads = false;
    observer_.on_leadership(false);
    context_.on_deposed();
  }
  if (!leads || role_ != Role::follower) return;
  // What the last leader did must be applied before this one sends anything.
  role_ = Role::elected;
  writer().write({.done = [this, round = round_] {
    if (round != round_ || role_ != Role::elected) return;
    role_ = Role::leader;
    status_.leads = true;
    log::info("cluster: this node is the leader");
    observer_.on_leadership(true);
  }});
}

}  // namespace safegate::cluster
