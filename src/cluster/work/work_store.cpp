#include "cluster/work/work_store.h"

#include <algorithm>
#include <unordered_set>

#include "cluster/work/unreadable.h"
#include "store/external_index.h"

namespace safegate::cluster {
namespace {

using State = HeldMessage::State;

// Operators see a message once the log has it, and a crash repeats all of a batch that is not acknowledged.
constexpr Duration kLongestHold = 2s;
constexpr Duration kReviewPeriod = 250ms, kReviewPeriodAtStart = 5ms;
constexpr uint16_t kBatchesPerQueue = 128;
// Past these a shard reads no more, and hands over what is in others' way.
constexpr size_t kMaxReadyCopies = 2048, kCrowdedBatches = kBatchesPerQueue * kWorkQueues * 3 / 4;
constexpr uint64_t kMaxUnackedBytes = 64 * kMiB;

}  // namespace

WorkStore::WorkStore(LoopContext context, Replica& replica, Constrains constrains, uint64_t first_sequence)
    : context_(std::move(context)),
      constrains_(std::move(constrains)),
      link_(context_, replica),
      publisher_(context_, link_, {replica.context().run, MessageId::kExternalStore, first_sequence},
                 [this] { wake_loop(); }) {
  context_.soon(reviewing_);
}

void WorkStore::wake_loop() {
  if (!wake_loop_.armed()) context_.soon(wake_loop_);
}

void WorkStore::on_connected() {
  context_.broker.declare(dead_letter_stream(), [] {});
  for (size_t number = 0; number + 1 < kWorkQueues; ++number) context_.broker.declare(work_queue(number), [] {});
  context_.broker.declare(work_queue(kWorkQueues - 1), [this] {
    has_declared_ = true;
    // The acknowledgements so far were for earlier sessions, so a stop has no flush to wait for.
    flushed_ = acknowledged_;
    publisher_.on_connected();
    start_reading();
  });
}

// The broker hands out again what this shard holds. Whichever node gets a message into the log first has it.
void WorkStore::on_disconnected() {
  has_declared_ = is_paused_ = false;
  readers_.clear();
  publisher_.on_disconnected();
  leave_all();
}

// Reading must not start before the log has said what is stopped.
void WorkStore::start_reading() {
  if (!has_declared_ || !readers_.empty() || is_winding_down_ || link_.status().why_not_ready.load() != nullptr) return;
  for (size_t number = 0; number < kWorkQueues; ++number) {
    readers_.push_back(context_.broker.read(work_queue(number), kBatchesPerQueue, 0, [this, number](auto&& delivery) {
      on_delivery(readers_[number], std::forward<decltype(delivery)>(delivery));
    }));
  }
}

// A node without the log can hand nothing over, and would miss a stop, so it leaves its batches to the others.
void WorkStore::stop_reading_without_log() {
  if (link_.status().why_not_ready.load() == nullptr || link_.status().is_broker_blocked) had_log_ = context_.now();
  if (readers_.empty() || context_.now() < had_log_ + kLongestHold) return;
  for (const Broker::Reader reader : std::exchange(readers_, {})) context_.broker.close(reader);
  leave_all();
}

void WorkStore::on_delivery(Broker::Reader reader, Broker::Delivery&& delivery) {
  Result<std::optional<std::vector<Message>>> messages = unpack_batch(context_.codec, delivery.bytes);
  if (!messages) return context_.broker.fail(messages.error().message);
  const auto batch = std::make_shared<UnackedBatch>(UnackedBatch{reader, delivery.tag, delivery.bytes.size()});
  if (!*messages) {
    messages->emplace().push_back(
        message_of_unreadable_bytes(publisher_.take_id(), std::move(delivery.bytes), context_.clock.read()));
  }
  // A node that has died before it acknowledged need not send again what it had stored.
  if (delivery.is_repeat)
    std::erase_if(**messages, [this](const Message& each) { return link_.has_stored(each.root().id); });
  batch->messages_left = (*messages)->size();
  if (batch->messages_left == 0) return acknowledge(*batch);
  ++unacked_batches_;
  unacked_bytes_ += batch->bytes;
  last_lane_.reset();
  for (Message& message : **messages) hold(std::move(message), batch, delivery.is_repeat);
  pace_reading();
  wake_loop();
}

void WorkStore::hold(Message message, const std::shared_ptr<UnackedBatch>& batch, bool is_repeat) {
  const Instant now = context_.now();
  // The copies were due by the clock of the node that took them.
  for (Copy& copy : message.copies) copy.due = std::min(copy.due, now);
  const Place held = messages_.emplace_hint(messages_.end(), ++last_number_,
                                            HeldMessage{.message = std::move(message), .since = now, .batch = batch});
  // The node that had the message before may have handed it over already, which only the log can tell.
  if (is_repeat || is_winding_down_ || !link_.status().is_current) leave(held);
  place(held, 0, 0);
}

// Every node has the Failed Queues, the Failed Archives and the lists, so a copy with a mark or a listing goes to the
// log even if it has ended.
bool WorkStore::must_wait(const Copy& copy) {
  if (copy.state == CopyState::error || !copy.marks.empty() || !copy.listings.empty()) return true;
  if (copy.state != CopyState::pending) return false;
  const Instant now = context_.now();
  if (copy.attempts > 0 || copy.due > now || copy.rank != kNever || !copy.order_key.empty() || !copy.owner.flow.empty())
    return true;
  if (!last_lane_ || !last_lane_->first.has(copy))
    last_lane_ = {engine::LaneName::of(copy), ready_.is_slow(copy, now) || constrains_(copy)};
  return last_lane_->second;
}

// Finds the next place for the copy that has changed, and for those from `from` on, which are new.
void WorkStore::place(Place place, size_t from, size_t changed) {
  HeldMessage& held = place->second;
  const std::vector<Copy>& copies = held.message.copies;
  held.is_fetched.resize(copies.size());
  const auto place_copy = [&](const Copy& copy) {
    if (must_wait(copy)) leave(place);
    if (copy.state != CopyState::pending) return;
    ++held.pending;
    if (held.state == State::running) ready_.add(place->first, copy, context_.now());
  };
  if (changed < from) place_copy(copies[changed]);
  for (size_t key = from; key < copies.size(); ++key) place_copy(copies[key]);
  if (held.state == State::running && held.pending == 0) end(place);
}

void WorkStore::commit(std::unique_ptr<engine::WriteBatch> batch) {
  last_lane_.reset();
  for (engine::Mutation& mutation : batch->mutations) {
    if (mutation.health) store_health(mutation);
    if (mutation.kind == engine::Mutation::Kind::count) link_.history().count(mutation);
    if (mutation.kind == engine::Mutation::Kind::advance) mutation.commit_result = advance(mutation);
  }
  publisher_.commit(std::move(batch), [this](const Message& message) {
    return std::ranges::any_of(message.copies, [this](const Copy& copy) { return must_wait(copy); });
  });
  wake_loop();
}

void WorkStore::store_health(const engine::Mutation& mutation) {
  Done add = [this, change = HealthChange::of(mutation)] { link_.history().health.push_back(change); };
  const auto found = mutation.health->failing() ? messages_.find(mutation.copy->handle.sequence) : messages_.end();
  if (found == messages_.end() || !found->second.batch) return add();
  // The waiter covers a message that ends here, or whose Insert is a conflict.
  found->second.health.push_back(HealthChange::of(mutation));
  found->second.waiters.push_back(std::move(add));
}

engine::CommitResult WorkStore::advance(engine::Mutation& mutation) {
  const auto found = messages_.find(mutation.copy->handle.sequence);
  const uint64_t key = mutation.copy->identity.key;
  if (found == messages_.end() || !found->second.is_fetched[key]) return engine::CommitResult::conflict;
  HeldMessage& held = found->second;
  std::vector<Copy>& copies = held.message.copies;
  held.is_fetched[key] = false;
  --held.fetched;
  if (!mutation.gives_back) ready_.note_outcome(copies[key]);
  if (held.state == State::handed_over) {
    advance_leased(found, mutation);
    return mutation.lacks_output ? engine::CommitResult::conflict : engine::CommitResult::stored;
  }
  // Another node may have the output already, so the message goes to the log as it was.
  if (mutation.lacks_output) {
    leave(found);
    return engine::CommitResult::conflict;
  }
  if (mutation.gives_back) {
    if (held.state == State::running) ready_.add(found->first, copies[key], context_.now());
    return engine::CommitResult::stored;
  }

  link_.history().count(mutation);
  if (mutation.stops_output) link_.insist(Control{mutation.output}, [] {});
  std::shared_ptr<const Content> content = std::move(copies[key].content);
  copies[key] = *mutation.copy;
  copies[key].content = std::move(content);
  copies[key].held = false;
  ++copies[key].identity.version;
  const size_t first_child = copies.size();
  for (const auto& made : mutation.children) {
    Copy child = *made;
    child.held = false;
    // The attempt may have let go of the body.
    if (child.content == mutation.copy->content) child.content = copies[key].content;
    const Copy& sharer = child.content == copies[key].content ? copies[key] : copies.back();
    const uint64_t content_key = child.content == sharer.content ? sharer.identity.content_key : copies.size();
    child.identity = store::identity_of_child(copies[key].identity, content_key, copies.size());
    copies.push_back(std::move(child));
  }
  --held.pending;
  place(found, first_child, key);
  return engine::CommitResult::stored;
}

void WorkStore::advance_leased(Place place, const engine::Mutation& mutation) {
  const CopyVersion lease = CopyVersion::of(place->second.message.copies[mutation.copy->identity.key]);
  if (place->second.fetched == 0 && !place->second.batch) messages_.erase(place);
  std::optional<Entry> entry;
  if (!mutation.gives_back && !mutation.lacks_output) {
    Advance advance = Advance::of(mutation);
    advance.was_leased = true;
    for (Copy& copy : advance.copies.copies) copy.held = false;
    entry = std::move(advance);
  }
  // The lease ends behind the Insert that began it, which may not have been proposed yet.
  link_.insist(std::move(entry), [this, lease] { link_.end_lease(lease); });
}

// The batch is acknowledged only once the history is on disk, so a slow disk slows the node, and loses nothing.
void WorkStore::end(Place place) {
  place->second.state = State::ended;
  engine::Mutation& ended = link_.history().messages.emplace_back();
  for (const Copy& copy : place->second.message.copies)
    (ended.copy ? ended.children.emplace_back() : ended.copy) = std::make_unique<Copy>(copy);
  link_.after_history([this, number = place->first] { release(number); });
}

void WorkStore::leave(Place place) {
  if (place->second.state != State::running) return;
  place->second.state = State::leaving;
  leaving_.push_back(place->first);
  wake_loop();
}

void WorkStore::leave_all() {
  for (auto place = messages_.begin(); place != messages_.end(); ++place) leave(place);
}

void WorkStore::withdraw(Listener& listener, const std::vector<uint64_t>& numbers) {
  std::unordered_set<engine::LaneName, engine::LaneKey::Hash> lanes;
  for (const uint64_t number : numbers) {
    const auto found = messages_.find(number);
    for (size_t key = 0; found != messages_.end() && key < found->second.is_fetched.size(); ++key) {
      if (found->second.is_fetched[key]) lanes.insert(engine::LaneName::of(found->second.message.copies[key]));
    }
  }
  for (const engine::LaneName& lane : lanes) {
    listener.withdraw(lane, [this](const Copy& copy) {
      const auto found = messages_.find(copy.handle.sequence);
      if (found == messages_.end() || found->second.state == State::running) return false;
      found->second.is_fetched[copy.identity.key] = false;
      --found->second.fetched;
      if (found->second.state == State::handed_over)
        advance_leased(found, {.copy = std::make_unique<Copy>(copy), .gives_back = true});
      return true;
    });
  }
}

// A copy whose attempt has started goes on here, under a lease.
void WorkStore::hand_over(Listener& listener) {
  const std::vector<uint64_t> numbers = std::exchange(leaving_, {});
  withdraw(listener, numbers);
  for (const uint64_t number : numbers) {
    const auto found = messages_.find(number);
    if (found == messages_.end() || found->second.state != State::leaving) continue;
    HeldMessage& held = found->second;
    held.state = State::handed_over;
    Insert insert{.message = held.message, .reason = Insert::Reason::handed_over, .health = std::move(held.health)};
    for (size_t key = 0; key < held.is_fetched.size(); ++key) {
      if (held.is_fetched[key]) insert.leased.push_back(key);
    }
    link_.insist(std::move(insert), [this, number] { release(number); });
  }
}

void WorkStore::release(uint64_t number) {
  const auto found = messages_.find(number);
  const std::shared_ptr<UnackedBatch> batch = std::move(found->second.batch);
  const std::vector<Done> waiters = std::move(found->second.waiters);
  // An attempt that is under way has its own reference to the body, and lets go of it when it can.
  for (Copy& copy : found->second.message.copies) copy.content.reset();
  if (found->second.fetched == 0) messages_.erase(found);
  for (const Done& waiter : waiters) waiter();
  if (--batch->messages_left > 0) return;
  --unacked_batches_;
  unacked_bytes_ -= batch->bytes;
  acknowledge(*batch);
}

void WorkStore::acknowledge(const UnackedBatch& batch) {
  context_.broker.acknowledge(batch.reader, batch.tag);
  ++acknowledged_;
  pace_reading();
  if (is_winding_down_ && unacked_batches_ == 0 && has_declared_)
    context_.broker.flush([this, count = acknowledged_] { flushed_ = count; });
}

void WorkStore::pace_reading() {
  const bool is_full = ready_.size() > kMaxReadyCopies || unacked_bytes_ > kMaxUnackedBytes;
  const bool pauses = is_full && !is_winding_down_;
  if (has_declared_ && std::exchange(is_paused_, pauses) != pauses) context_.broker.pause(pauses);
}

void WorkStore::review() {
  const Instant now = context_.now();
  // The Replica declares the queues first, since RabbitMQ 3.10 can fail a queue that two sessions make at once.
  if (link_.status().has_work_queues && !std::exchange(has_started_, true)) context_.broker.start(*this);
  start_reading();
  stop_reading_without_log();
  // A new shard looks often for whether it may read, and less often the longer the broker takes.
  const Duration period = readers_.empty() ? kReviewPeriodAtStart + (now - began_) / 8 : kReviewPeriod;
  context_.timers.set(reviewing_, now + (last_number_ == 0 ? std::min(period, kReviewPeriod) : kReviewPeriod));

  const Instant period_began = std::exchange(reviewed_, now);
  for (const uint64_t number : ready_.review(period_began, now, is_paused_ || ready_.size() > kMaxReadyCopies / 2))
    leave(messages_.find(number));
  const bool is_crowded = unacked_batches_ > kCrowdedBatches || unacked_bytes_ > kMaxUnackedBytes;
  const Instant held_since = is_crowded ? period_began : now - kLongestHold;
  for (auto place = messages_.begin(); place != messages_.end() && place->second.since < held_since; ++place) {
    leave(place);
    // An attempt that was put off has gone back into its lane.
    if (place->second.state == State::handed_over && place->second.fetched > 0) leaving_.push_back(place->first);
  }
  pace_reading();
}

void WorkStore::fetch(std::unique_ptr<engine::Fetch> fetch) {
  ready_.fill(*fetch);
  fetched_.push_back(std::move(fetch));
  pace_reading();
  wake_loop();
}

// A fetch's answer goes before a withdrawal, so that this covers the copies that the fetch brought.
void WorkStore::poll(Listener& listener, bool takes_batch) {
  if (takes_batch && publisher_.has_answer()) {
    listener.on_committed(publisher_.take_answer());
    if (publisher_.has_answer()) wake_loop();
  }
  for (auto& fetch : std::exchange(fetched_, {})) listener.on_fetched(std::move(fetch));
  if (!leaving_.empty()) hand_over(listener);
  if (engine::WriteBatch news{.woken = ready_.take_news()}; !news.woken.empty()) listener.on_external_commit(news);
}

// What has not started goes to the log, and what is in flight is given its time.
void WorkStore::wind_down() {
  is_winding_down_ = true;
  for (const Broker::Reader reader : readers_) context_.broker.cancel(reader);
  pace_reading();
  leave_all();
  if (has_declared_) context_.broker.flush([this, count = acknowledged_] { flushed_ = count; });
}

// Without the log, the broker hands out again what is left.
bool WorkStore::is_settled() const {
  if (link_.has_history()) return false;
  if (link_.status().why_not_ready.load() != nullptr) return true;
  return leaving_.empty() && !link_.is_insisting() && (!has_declared_ || flushed_ == acknowledged_);
}

WorkStore::Place WorkStore::place_of(const MessageId& id) {
  return std::ranges::find_if(
      messages_, [&](const auto& each) { return each.second.batch && each.second.message.root().id == id; });
}

// An end or a failure is shown only once it is stored, so that a search agrees and a crash does not undo it.
void WorkStore::find(const MessageId& id, const std::function<void(std::optional<Message>)>& done) {
  const Place held = place_of(id);
  if (held == messages_.end()) return done(std::nullopt);
  if (held->second.state == State::running || link_.status().why_not_ready.load() != nullptr)
    return done(held->second.message);
  held->second.waiters.emplace_back([done] { done(std::nullopt); });
}

void WorkStore::settle(const MessageId& id, Done done) {
  const Place held = place_of(id);
  if (held == messages_.end()) return done();
  held->second.waiters.push_back(std::move(done));
  leave(held);
}

void WorkStore::after_stored(const Done& done) {
  after_arrivals([this, done, left = std::make_shared<size_t>(1)] {
    const Done count_down = [left, done] {
      if (--*left == 0) done();
    };
    for (auto& [number, held] : messages_) {
      if (!held.batch) continue;
      ++*left;
      held.waiters.push_back(count_down);
    }
    count_down();
  });
}

void WorkStore::add_to(engine::Totals& totals) const {
  for (const auto& [number, held] : messages_) {
    if (!held.batch) continue;
    ++totals.pending;
    const WallTime arrival = held.message.root().content->arrival.time;
    totals.oldest_pending = std::min(totals.oldest_pending.value_or(arrival), arrival);
    for (const Copy& copy : held.message.copies) {
      if (copy.state != CopyState::pending) continue;
      ++totals.components[copy.component].queued;
      if (!copy.owner.sender.empty()) ++totals.senders[copy.owner.sender].pending;
    }
  }
}

}  // namespace safegate::cluster
