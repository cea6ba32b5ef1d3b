// What becomes of a delivery, from its arrival to its acknowledgement.
#include "cluster/broker_store.h"
#include "cluster/wire_format.h"
#include "engine/flow.h"
#include "message/message.h"

namespace safegate::cluster {
namespace {

// The grace is long enough for a new configuration to reach every node.
constexpr Duration kMissingOutputGrace = 2min, kMissingOutputRest = 1s;
// This is below the shortest consumer timeout that RabbitMQ supports, a minute.
constexpr Duration kLongestWaitHold = 30s;

BrokerMessage unreadable_broker_message(const MessageId& id, std::string bytes, QueueId queue) {
  BrokerMessage broker_message{Copy{.id = id, .component = key_of(queue)}};
  broker_message.copy.content =
      std::make_shared<Content>(Content{.arrival = {.time = wall_now()}, .body = std::move(bytes)});
  end_in_error_queue(broker_message.copy, Cause::corrupt,
                     "The broker's message is damaged, or is not a gateway's. The body has its bytes.", wall_now());
  return broker_message;
}

}  // namespace

void BrokerStore::on_connected() {
  replicated_state_.streams().on_connected([this] {
    client_.set_caught_up();
    start_reading();
  });
  deps_.loop.timers().set(making_room_, deps_.loop.now() + 1s);
}

// Reading must not start before the streams have said which outputs are stopped, and which messages are cancelled.
void BrokerStore::start_reading() {
  if (!client_.is_connected() || is_winding_down_ || std::exchange(is_reading_, true)) return;
  on_legacy_count();
  // A policy's expires deletes a queue that has no reader, so each wait queue has one, which holds a message for a
  // while.
  for (QueueId wait = kFirstWait; is_wait(wait); ++wait) client_.session().work.read(wait, 1);
  // Until messages show their size, it is taken to be large.
  usual_bytes_.fill(256 * kKiB);
  deps_.loop.soon(making_room_);
}

void BrokerStore::on_legacy_count() {
  if (!is_reading_) return;
  BrokerSession& session = client_.session();
  for (QueueId queue = 0; queue < kFirstWait; ++queue) {
    session.work.choose_source(queue, session.legacy.count_of(queue).value_or(LegacyCount()));
  }
}

void BrokerStore::on_disconnected() {
  replicated_state_.on_disconnected();
  unacked_.clear();
  is_reading_ = false;
  mutations_under_way_ = 0;
  changed_.clear();
  changed_by_age_.clear();
  resting_.clear();
  waiting_.clear();
  refused_.clear();
  for (RefusalState& refusals : refusals_) refusals.waiting = 0;
  counting_.clear();
  counting_next_.clear();
  making_room_.cancel();
  end_batch();
  deps_.loop.soon(wake_loop_);
}

void BrokerStore::on_delivery(BrokerDelivery&& delivery) {
  if (is_stream(delivery.queue)) return replicated_state_.streams().on_delivery(std::move(delivery));
  if (is_winding_down_ || !has_room_for(delivery)) return;
  const uint64_t bytes = delivery.bytes.size() + kKiB;
  std::optional<BrokerMessage> broker_message = decode<BrokerMessage>(delivery.bytes);
  if (!broker_message || !broker_message->copy.content || !broker_message->copy.id.is_external()) {
    ++last_id_.sequence;
    broker_message = unreadable_broker_message(last_id_, std::move(delivery.bytes), delivery.queue);
  }
  const Number number =
      unacked_.add({delivery.queue, delivery.tag, std::move(*broker_message), deps_.loop.now(), bytes});
  if (delivery.queue == kDead) unacked_.find(number)->death = std::move(delivery.death);
  if (is_wait(delivery.queue)) {
    waiting_.push_back(number);
  } else if (is_partition(delivery.queue) && delivery.is_repeat) {
    replicated_state_.catch_up_on_progress([this, number] { screen(number); });
  } else {
    screen(number);
  }
}

void BrokerStore::end_waits() {
  const Instant now = deps_.loop.now();
  for (const Number number : std::exchange(waiting_, {})) {
    const UnackedDelivery& unacked = *unacked_.find(number);
    const BrokerMessage& broker_message = unacked.broker_message;
    const bool waits = broker_message.inherited.output_missed ? now < unacked.since + kMissingOutputRest
                                                              : is_wait(queue_for(broker_message.copy, now));
    if (waits && now < unacked.since + kLongestWaitHold && !replicated_state_.is_cancelled(broker_message)) {
      waiting_.push_back(number);
    } else {
      screen(number);
    }
  }
}

void BrokerStore::screen(Number number) {
  UnackedDelivery& unacked = *unacked_.find(number);
  const QueueId home =
      unacked.queue == kDead ? queue_for(unacked.broker_message.copy, deps_.loop.now()) : unacked.queue;
  if (is_partition(home)) replicated_state_.add_progress(home, unacked.broker_message);
  if (!unacked.broker_message.claim) return place(number);
  replicated_state_.judge(unacked.broker_message, [this, number](bool is_repeat) {
    unacked_.find(number)->broker_message.claim.reset();
    is_repeat ? acknowledge(number) : place(number);
  });
}

void BrokerStore::place(Number number) {
  UnackedDelivery& unacked = *unacked_.find(number);
  BrokerMessage& broker_message = unacked.broker_message;
  if (unacked.queue == kDead && broker_message.copy.state == CopyState::pending &&
      !replicated_state_.is_cancelled(broker_message)) {
    end_as_dead_letter(broker_message.copy, unacked.death, wall_now());
  }
  const QueueId wanted = queue_for(broker_message.copy, deps_.loop.now());
  const bool belongs_elsewhere = !is_partition(unacked.queue) && (is_wait(wanted) || is_partition(wanted));
  if (broker_message.copy.state != CopyState::pending || belongs_elsewhere ||
      replicated_state_.is_cancelled(broker_message)) {
    return pass_on(number, {broker_message});
  }
  unacked_.make_ready(number);
  deps_.loop.soon(wake_loop_);
}

void BrokerStore::pass_on(Number number, std::vector<BrokerMessage> broker_messages) {
  UnackedDelivery& unacked = *unacked_.find(number);
  BrokerMessage& own = broker_messages.front();
  const bool stays_first = is_partition(unacked.queue) && own.copy.state == CopyState::pending &&
                           own.copy.component == unacked.broker_message.copy.component &&
                           !replicated_state_.is_cancelled(own);
  if (stays_first) {
    unacked.broker_message = std::move(own);
    broker_messages.erase(broker_messages.begin());
  }
  ++mutations_under_way_;
  send_on(std::move(broker_messages), [this, number, stays_first] {
    if (stays_first) return keep_first(number);
    --mutations_under_way_;
    acknowledge(number);
  });
}

// A retry keeps its place by staying unacknowledged, so its attempts and its time are noted where the next node finds
// them.
void BrokerStore::keep_first(Number number) {
  const UnackedDelivery& unacked = *unacked_.find(number);
  replicated_state_.note_progress(unacked.queue, unacked.broker_message, [this, number] {
    --mutations_under_way_;
    const UnackedDelivery& noted = *unacked_.find(number);
    if (deps_.loop.now() < noted.since + kLongestHold) return place(number);
    client_.session().work.let_go(noted.queue);
    unacked_.remove(number);
  });
}

void BrokerStore::move_to(Number number, QueueId queue) {
  ++mutations_under_way_;
  publish(unacked_.find(number)->broker_message, queue, [this, number] {
    --mutations_under_way_;
    acknowledge(number);
  });
}

// Another node may have been reloaded first. Through a wait queue the copy may reach that node, and this node may yet
// be reloaded too.
bool BrokerStore::waits_for_its_output(Number number) {
  UnackedDelivery& unacked = *unacked_.find(number);
  std::optional<WallTime>& missed = unacked.broker_message.inherited.output_missed;
  if (!missed) missed = wall_now();
  if (wall_now() > *missed + kMissingOutputGrace) return false;
  if (!is_partition(unacked.queue)) {
    move_to(number, queue_for(Copy{.due = deps_.loop.now() + kMissingOutputRest}, deps_.loop.now()));
    return true;
  }
  resting_.push_back(number);
  if (!rest_.armed()) deps_.loop.timers().set(rest_, deps_.loop.now() + kMissingOutputRest);
  return true;
}

void BrokerStore::end_rest() {
  for (const Number number : std::exchange(resting_, {})) place(number);
}

void BrokerStore::acknowledge(Number number) {
  const UnackedDelivery& unacked = *unacked_.find(number);
  client_.session().work.acknowledge(unacked.queue, unacked.tag);
  unacked_.remove(number);
}

void BrokerStore::on_cancelled(const MessageId& id) {
  std::vector<Number> meant;
  for (const auto& [number, unacked] : unacked_.all()) {
    if (unacked.broker_message.copy.id == id && replicated_state_.is_cancelled(unacked.broker_message))
      meant.push_back(number);
  }
  for (const Number number : meant) {
    UnackedDelivery& unacked = *unacked_.find(number);
    unacked_.recall(unacked);
    if (unacked.state != UnackedDelivery::State::ready) continue;
    unacked_.make_busy(number);
    place(number);
  }
  deps_.loop.soon(wake_loop_);
}

std::vector<engine::Backlog> BrokerStore::held(engine::BacklogOrder order) const {
  // Each row has its count, and its oldest copy.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, std::pair<uint64_t, const Copy*>> rows;
  const bool by_flow = order == engine::BacklogOrder::by_flow;
  for (const auto& [number, unacked] : unacked_.all()) {
    const Copy& copy = unacked.broker_message.copy;
    auto& [copies, oldest] = rows[{by_flow ? copy.owner.flow : copy.destination, copy.component, copy.owner.sender}];
    if (++copies == 1 || copy.content->arrival.time < oldest->content->arrival.time) oldest = &copy;
  }
  std::vector<engine::Backlog> backlogs;
  for (const auto& [name, row] : rows) {
    const Copy& oldest = *row.second;
    const Event* failure = last_failed_attempt(oldest);
    backlogs.push_back({!by_flow                    ? oldest.destination
                        : oldest.owner.flow.empty() ? ""
                                                    : engine::flow_key(oldest.owner),
                        oldest.component, row.first, oldest.content->arrival.time, oldest.owner.sender,
                        failure != nullptr ? std::optional(*failure) : std::nullopt});
  }
  return backlogs;
}

}  // namespace safegate::cluster
