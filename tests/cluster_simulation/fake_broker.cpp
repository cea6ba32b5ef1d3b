#include "cluster_simulation/fake_broker.h"

#include <algorithm>

namespace safegate::simulation {
namespace {

using QueueKind = cluster::Queue::Kind;

constexpr size_t kIndexEntriesKept = 24;

}  // namespace

FakeBroker::Session FakeBroker::open_session(cluster::Done on_ended) {
  sessions_[++last_session_] = std::move(on_ended);
  return last_session_;
}

void FakeBroker::end_session(Session session) {
  const auto ended = sessions_.extract(session);
  if (!ended) return;
  close_consumers([&](const Consumer& each) { return each.session == session; });
  ended.mapped()();
}

void FakeBroker::declare(const cluster::Queue& queue) {
  if (queues_.try_emplace(queue.key, QueueState{queue}).second && queue.kind == QueueKind::log)
    sim_.trace("the broker makes {}", queue.key);
}

std::optional<cluster::Broker::Count> FakeBroker::count(const cluster::Queue& queue) const {
  const auto found = queues_.find(queue.key);
  if (found == queues_.end()) return std::nullopt;
  const QueueState& state = found->second;
  return Broker::Count{static_cast<uint32_t>(state.messages.size()), static_cast<uint32_t>(state.consumers.size())};
}

void FakeBroker::erase(const cluster::Queue& queue) {
  const auto erased = queues_.extract(queue.key);
  if (!erased) return;
  sim_.trace("the broker erases {}", queue.key);
  sim_.cover("an erased stream");
  for (const Consumer& consumer : erased.mapped().consumers) end_session(consumer.session);
}

cluster::Broker::Confirmation FakeBroker::publish(const cluster::Queue& queue, std::string bytes) {
  const auto found = queues_.find(queue.key);
  if (found == queues_.end()) return Broker::Confirmation::no_queue;
  if (queue.kind == QueueKind::canary) return Broker::Confirmation::refused;
  if (queue.kind == QueueKind::work && sim_.now < refuses_until_) {
    sim_.cover("a refused batch");
    return Broker::Confirmation::refused;
  }
  QueueState& state = found->second;
  state.messages.push_back({std::move(bytes), sim_.now});
  deliver(state);
  if (queue.kind == QueueKind::index && state.messages.size() > kIndexEntriesKept &&
      state.messages[kIndexEntriesKept / 2].time < sim_.now - 5s) {
    state.messages.pop_front();
    ++state.first;
  }
  return Broker::Confirmation::taken;
}

void FakeBroker::read(const cluster::Queue& queue, Subscription subscription) {
  const auto found = queues_.find(queue.key);
  if (found == queues_.end()) return end_session(subscription.session);
  if (queue.key.starts_with("v2.snapshot.")) sim_.cover("a restore from a snapshot");
  if (queue.kind == QueueKind::log)
    sim_.trace("session {} reads {} from {}", subscription.session, queue.key, subscription.offset);
  found->second.consumers.push_back({std::move(subscription)});
  deliver(found->second);
}

void FakeBroker::deliver(QueueState& state) {
  const auto has_room = [](const Consumer& each) {
    return !each.is_cancelled && each.unacknowledged.size() < each.window;
  };
  if (state.queue.is_stream()) {
    for (Consumer& each : state.consumers) {
      each.offset = std::max(each.offset, state.first);
      for (; has_room(each) && each.offset < state.first + state.messages.size(); ++each.offset) {
        each.unacknowledged[++last_tag_];
        each.deliver({last_tag_, false, each.offset, state.messages[each.offset - state.first].bytes});
      }
    }
    return;
  }
  while (!state.messages.empty()) {
    std::vector<Consumer*> takers;
    for (Consumer& each : state.consumers) {
      if (has_room(each)) takers.push_back(&each);
      // That queue has a single active consumer.
      if (state.queue.kind == QueueKind::leader) break;
    }
    if (takers.empty()) return;
    Consumer& taker = *takers[sim_.below(takers.size())];
    const Stored& message = taker.unacknowledged[++last_tag_] = std::move(state.messages.front());
    state.messages.pop_front();
    if (message.is_repeat && state.queue.kind == QueueKind::work) sim_.cover("a batch that came again");
    taker.deliver({last_tag_, message.is_repeat, 0, message.bytes});
  }
}

std::pair<FakeBroker::QueueState*, FakeBroker::Consumer*> FakeBroker::find(Session session, Broker::Reader reader) {
  for (auto& [key, state] : queues_) {
    for (Consumer& each : state.consumers) {
      if (each.session == session && each.reader == reader) return {&state, &each};
    }
  }
  return {};
}

void FakeBroker::acknowledge(Session session, Broker::Reader reader, uint64_t tag) {
  const auto [state, consumer] = find(session, reader);
  if (consumer == nullptr) return;
  sim_.require(consumer->unacknowledged.erase(tag) == 1, "a delivery of {} was acknowledged twice", state->queue.key);
  deliver(*state);
}

void FakeBroker::cancel(Session session, Broker::Reader reader) {
  if (Consumer* consumer = find(session, reader).second) consumer->is_cancelled = true;
}

void FakeBroker::close(Session session, Broker::Reader reader) {
  close_consumers([&](const Consumer& each) { return each.session == session && each.reader == reader; });
}

void FakeBroker::close_consumers(const std::function<bool(const Consumer&)>& is_closed) {
  for (auto& [key, state] : queues_) {
    for (Consumer& consumer : state.consumers) {
      if (state.queue.is_stream() || !is_closed(consumer)) continue;
      for (auto held = consumer.unacknowledged.rbegin(); held != consumer.unacknowledged.rend(); ++held)
        state.messages.emplace_front(std::move(held->second)).is_repeat = true;
    }
    if (std::erase_if(state.consumers, is_closed) > 0) deliver(state);
  }
}

void FakeBroker::end_any_session() {
  if (sessions_.empty()) return;
  const Session session = std::next(sessions_.begin(), sim_.below(sessions_.size()))->first;
  sim_.trace("the broker ends session {}", session);
  end_session(session);
}

void FakeBroker::lose_ends_of_streams(Duration unsynced) {
  while (!sessions_.empty()) end_session(sessions_.begin()->first);
  for (auto& [key, state] : queues_) {
    if (!state.queue.is_stream() || sim_.chance(30)) continue;
    const size_t lost =
        std::erase_if(state.messages, [&](const Stored& each) { return each.time > sim_.now - unsynced; });
    if (lost > 0) sim_.trace("{} loses {} entries, and keeps {}", key, lost, state.messages.size());
  }
}

bool FakeBroker::has_work() const {
  return std::ranges::any_of(queues_, [](const auto& each) {
    const QueueState& state = each.second;
    const auto holds_any = [](const Consumer& consumer) { return !consumer.unacknowledged.empty(); };
    return state.queue.kind == QueueKind::work &&
           (!state.messages.empty() || std::ranges::any_of(state.consumers, holds_any));
  });
}

std::vector<std::string> FakeBroker::log_streams() const {
  std::vector<std::string> keys;
  for (const auto& [key, state] : queues_) {
    if (state.queue.kind == QueueKind::log) keys.push_back(key);
  }
  return keys;
}

}  // namespace safegate::simulation
