#include "cluster/peers/scatter_gather_view.h"

#include <algorithm>
#include <thread>

namespace safegate::cluster {
namespace {

using Topic = PeerQuery::Topic;

// A new message is on no node while the broker passes it on.
constexpr Duration kPauseBetweenLooks = 25ms;
constexpr Duration kBrokerCountTimeout = 3s;

// Puts together the nodes' rows that have the same key.
template <typename Row, typename KeyOf, typename Merge>
std::vector<Row> merge_rows(const std::vector<PeerReply>& all, std::vector<Row> PeerReply::*rows, KeyOf key_of,
                            Merge merge) {
  std::map<std::invoke_result_t<KeyOf, Row&>, Row> by_key;
  for (const PeerReply& reply : all) {
    for (const Row& row : reply.*rows) {
      if (const auto [sum, is_first] = by_key.try_emplace(key_of(row), row); !is_first) merge(sum->second, row);
    }
  }
  std::vector<Row> merged;
  for (auto& [key, row] : by_key) merged.push_back(std::move(row));
  return merged;
}

// Cuts sorted rows after the range's last key. Beyond that key, some node may have rows that it has not sent.
template <typename Row, typename KeyOf>
std::vector<Row> cut_to(const engine::KeyRange& range, std::vector<Row> rows, KeyOf key_of) {
  size_t keys = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const bool is_new = i == 0 || std::invoke(key_of, rows[i]) != std::invoke(key_of, rows[i - 1]);
    if (is_new && ++keys > range.limit) rows.resize(i);
  }
  return rows;
}

// Adds what another node knows of the same lane. The later attempt decides whether it is failing.
void merge_health(engine::LaneHealth& sum, const engine::LaneHealth& other) {
  if (other.in_flight > 0 && (sum.in_flight == 0 || other.silent_for > sum.silent_for)) {
    sum.silent_since = other.silent_since;
    sum.silent_for = other.silent_for;
  }
  sum.in_flight += other.in_flight;

  const bool own_failure_stands = sum.failing() && sum.last_error_time >= other.last_success;
  if (!own_failure_stands) sum.failures = sum.discarded = 0;
  if (other.failing() && other.last_error_time >= sum.last_success) {
    sum.failing_since = own_failure_stands ? std::min(sum.failing_since, other.failing_since) : other.failing_since;
    sum.failures += other.failures;
    sum.discarded += other.discarded;
  }
  sum.last_success = std::max(sum.last_success, other.last_success);
  if (other.last_error_time > sum.last_error_time) {
    sum.last_error = other.last_error;
    sum.last_status = other.last_status;
    sum.last_error_time = other.last_error_time;
  }
}

}  // namespace

std::vector<PeerReply> ScatterGatherView::ask(const PeerQuery& query) const {
  std::vector<PeerReply> all{own_.handle(query)};
  const std::vector<std::optional<std::string>> answers = peers_.ask(encode_peer_query(query));
  for (size_t peer = 0; peer < answers.size(); ++peer) {
    std::optional<PeerReply> reply = answers[peer] ? decode_peer_reply(*answers[peer]) : std::nullopt;
    if (reply && std::ranges::count(all, reply->run, &PeerReply::run) > 0) continue;
    // A search's cursor has one place for each name.
    if (reply && std::ranges::count(all, reply->node, &PeerReply::node) == 0) {
      all.push_back(std::move(*reply));
    } else {
      unanswered_.insert(settings_.peers[peer]);
    }
  }
  std::ranges::sort(all, {}, &PeerReply::node);
  for (const PeerReply& reply : all) answered_nodes_.insert(reply.node);
  return all;
}

std::vector<std::string> ScatterGatherView::unreached_nodes() const {
  if (answered_nodes_.empty()) return {};
  std::vector<std::string> nodes = cluster_.members().value_or(admin::Cluster::Members()).nodes;
  std::erase_if(nodes, [this](const std::string& node) { return answered_nodes_.contains(node); });
  return nodes;
}

Message latest_of(const std::vector<const Message*>& versions) {
  if (std::ranges::none_of(versions, &Message::is_in_parts)) {
    return **std::ranges::max_element(versions, {}, [](const Message* message) {
      uint64_t changes = 0;
      for (const Copy& copy : message->copies) changes += copy.identity.version;
      return std::pair(changes, std::ranges::none_of(message->copies, &Copy::damaged));
    });
  }
  const auto recency = [](const Copy* copy) { return std::pair(copy->identity.version, !copy->damaged); };
  std::map<uint64_t, const Copy*> latest;
  for (const Message* version : versions) {
    for (const Copy& copy : version->copies) {
      const Copy*& known = latest[copy.identity.key];
      if (known == nullptr || recency(&copy) > recency(known)) known = &copy;
    }
  }
  Message message;
  for (const auto& [key, copy] : latest) message.copies.push_back(*copy);
  std::ranges::stable_sort(message.copies, {}, [](const Copy& copy) { return copy.identity.made; });
  return message;
}

void ScatterGatherView::catch_up() const {
  if (!own_.memory.catch_up()) unanswered_.emplace(admin::kUnansweredBroker);
}

std::optional<Message> ScatterGatherView::find(const MessageId& id, engine::ReadDepth depth) const {
  std::optional<Message> own = own_.reader.find(id, depth);
  return own && !own->is_in_parts() ? own : find_anywhere(id, depth, false);
}

std::optional<Message> ScatterGatherView::find_anywhere(const MessageId& id, engine::ReadDepth depth,
                                                        bool settles) const {
  for (;;) {
    const std::vector<PeerReply> all = ask({.topic = Topic::messages, .ids = {id}, .depth = depth, .settles = settles});
    std::vector<const Message*> versions;
    for (const PeerReply& reply : all) {
      for (const FoundMessage& found : reply.messages) versions.push_back(&found.message);
    }
    if (!versions.empty()) return latest_of(versions);
    if (std::ranges::none_of(all, &PeerReply::is_in_transit)) return std::nullopt;
    std::this_thread::sleep_for(kPauseBetweenLooks);
  }
}

store::ListSlice ScatterGatherView::read_list(const store::ListPeriod& period, size_t limit) const {
  store::ListSlice slice = store::read_list_slice(own_.folder, period, limit);
  PeerQuery query{.topic = Topic::list, .limit = limit, .period = slice.period};
  for (const store::ListedCopy& each : slice.copies) query.ids.push_back(each.position.id);
  std::set<store::ListPosition> added;
  for (const std::optional<std::string>& answer : peers_.ask(encode_peer_query(query))) {
    std::optional<PeerReply> reply = answer ? decode_peer_reply(*answer) : std::nullopt;
    if (!reply) continue;
    slice.period.from = std::max(slice.period.from, reply->slice.period.from);
    slice.period.until = std::min(slice.period.until, reply->slice.period.until);
    for (store::ListedCopy& each : reply->slice.copies) {
      if (added.insert(each.position).second) slice.copies.push_back(std::move(each));
    }
  }
  slice.arrange();
  return slice;
}

// Every node has what is pending or has failed, and each counts what it has done.
engine::Totals ScatterGatherView::totals() const {
  if (totals_) return *totals_;
  const std::optional<uint64_t> in_broker = cluster_.count_in_broker(kBrokerCountTimeout);
  if (!in_broker) unanswered_.emplace(admin::kUnansweredBroker);
  const std::vector<PeerReply> all = ask({Topic::totals});
  // What a peer has handed over since it answered must be here by now.
  if (all.size() > 1) catch_up();
  engine::Totals sum = own_.reader.totals();
  sum.pending += in_broker.value_or(0);
  for (const PeerReply& reply : all) {
    const engine::Totals& held = reply.held;
    sum.pending += held.pending;
    if (held.oldest_pending)
      sum.oldest_pending = std::min(sum.oldest_pending.value_or(WallTime::max()), *held.oldest_pending);
    for (const auto& [name, counts] : held.components) sum.components[name].queued += counts.queued;
    for (const auto& [name, counts] : held.senders) sum.senders[name].pending += counts.pending;
    if (reply.run == own_.run) continue;

    sum.finished += reply.totals.finished;
    sum.errors_expired = std::max(sum.errors_expired, reply.totals.errors_expired);
    for (const auto& [name, counts] : reply.totals.senders) sum.senders[name].received += counts.received;
    for (const auto& [name, counts] : reply.totals.components) {
      using Counts = engine::ComponentTotals;
      Counts& total = sum.components[name];
      for (const auto field : {&Counts::sent, &Counts::errors, &Counts::failed_since_reset, &Counts::sent_total,
                               &Counts::failed_total, &Counts::received}) {
        total.*field += counts.*field;
      }
      total.failed_archive = std::max(total.failed_archive, counts.failed_archive);
    }
  }
  return totals_.emplace(std::move(sum));
}

// Each node judges its own storage. The leader judges the rest, of which the others have what it last recorded.
std::vector<admin::Alert> ScatterGatherView::alerts() const {
  const std::vector<PeerReply> all = ask({Topic::alerts});
  const auto leader = std::ranges::find_if(all, &PeerReply::leads);
  const uint64_t judge = leader != all.end() ? leader->run : own_.run;
  std::vector<admin::Alert> alerts;
  for (const PeerReply& reply : all) {
    for (const admin::Alert& alert : reply.alerts) {
      if (reply.run == judge || alert.kind == admin::Alert::Kind::storage) alerts.push_back(alert);
    }
  }
  std::ranges::stable_sort(alerts, admin::is_listed_before);
  return alerts;
}

std::vector<engine::DestinationState> ScatterGatherView::destinations(const engine::KeyRange& origins) const {
  std::vector<engine::DestinationState> rows = merge_rows(
      ask({.topic = Topic::destinations, .range = origins}), &PeerReply::destinations,
      [](const auto& row) { return row.origin; },
      [](auto& sum, const auto& row) {
        sum.paused |= row.paused;
        sum.breakers.state = std::max(sum.breakers.state, row.breakers.state);
        std::vector<std::string> open_for;
        std::ranges::set_union(sum.breakers.open_for, row.breakers.open_for, std::back_inserter(open_for));
        sum.breakers.open_for = std::move(open_for);
        for (const engine::LaneHealth& lane : row.lanes) {
          const auto same = std::ranges::find(sum.lanes, lane.output, &engine::LaneHealth::output);
          if (same == sum.lanes.end()) {
            sum.lanes.push_back(lane);
          } else {
            merge_health(*same, lane);
          }
        }
      });
  return cut_to(origins, std::move(rows), &engine::DestinationState::origin);
}

std::vector<engine::FlowState> ScatterGatherView::flows(const engine::KeyRange& keys) const {
  std::vector<PeerReply> all = ask({.topic = Topic::flows, .range = keys});
  // Only the leader sends the messages of flows, so what an earlier leader remembers comes second.
  std::ranges::stable_sort(all, std::ranges::greater(), &PeerReply::leads);
  std::vector<engine::FlowState> rows = merge_rows(
      all, &PeerReply::flows, [](const auto& row) { return engine::flow_key(row.owner); },
      [](auto& sum, const auto& row) {
        sum.paused |= row.paused;
        sum.in_flight += row.in_flight;
      });
  return cut_to(keys, std::move(rows), &engine::FlowState::owner);
}

}  // namespace safegate::cluster
