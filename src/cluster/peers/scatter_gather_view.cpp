#include "cluster/peers/scatter_gather_view.h"

#include <algorithm>

#include "base/log.h"
#include "store/counters.h"

namespace safegate::cluster {
namespace {

using Topic = PeerQuery::Topic;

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
    if (reply && std::ranges::count(all, reply->node, &PeerReply::node) > 0) {
      log::warn("cluster: two nodes are named {}, so {} is left out; give each its own cluster.node", reply->node,
                settings_.peers[peer]);
      reply.reset();
    }
    if (reply) {
      all.push_back(std::move(*reply));
    } else {
      unanswered_.insert(settings_.peers[peer]);
    }
  }
  std::ranges::sort(all, {}, &PeerReply::node);
  return all;
}

Message assemble(const std::vector<const PartialMessage*>& parts) {
  if (!parts.front()->message.root().id.is_external()) return parts.front()->message;
  // A mutation that was repeated may have ended both ways, and the failure is the one to show.
  const auto recency = [](const Copy* copy) {
    return std::tuple(copy->identity.version, copy->state == CopyState::error, !copy->damaged);
  };
  std::map<uint64_t, const Copy*> latest;
  for (const PartialMessage* part : parts) {
    for (const Copy& copy : part->message.copies) {
      const Copy*& known = latest[copy.identity.key];
      if (known == nullptr || recency(&copy) > recency(known)) known = &copy;
    }
  }
  Message message;
  uint64_t made = 1;
  for (const auto& [key, copy] : latest) made += message.copies.emplace_back(*copy).identity.children;
  std::ranges::stable_sort(message.copies, {}, [](const Copy& copy) { return copy.identity.made; });
  if (!latest.contains(0) || latest.size() < made) {
    message.absence_reason =
        "The message waits in the broker, where it can only be cancelled, or a part of its history is missing.";
  }
  // Each mutation publishes the content anew, and new checksums would make the damage pass for the sender's bytes.
  message.damage_reason = "The stored message is damaged on every node that answers, and can only be deleted.";
  return message;
}

std::optional<Message> ScatterGatherView::find(const MessageId& id, engine::ReadDepth depth) const {
  const std::vector<PeerReply> all = ask({.topic = Topic::copies, .selections = {{id}}, .depth = depth});
  std::vector<const PartialMessage*> parts;
  for (const PeerReply& reply : all) {
    for (const PartialMessage& part : reply.parts) parts.push_back(&part);
  }
  return parts.empty() ? std::nullopt : std::optional(assemble(parts));
}

engine::Totals ScatterGatherView::totals() const {
  if (totals_) return *totals_;
  const std::optional<uint64_t> in_broker = cluster_.count_in_broker();
  if (!in_broker) unanswered_.insert("broker");
  const std::vector<PeerReply> all = ask({Topic::totals});
  const engine::Totals& own = std::ranges::find(all, own_.run, &PeerReply::run)->totals;
  engine::Totals sum{.pending = in_broker.value_or(0),
                     .errors_expired = own.errors_expired,
                     .used_bytes = own.used_bytes,
                     .file_bytes = own.file_bytes,
                     .history_bytes = own.history_bytes};
  for (const PeerReply& reply : all) {
    const engine::Totals& each = reply.totals;
    sum.pending += each.pending;
    sum.finished += each.finished;
    sum.error += each.error - each.external_errors;
    sum.external_errors = std::max(sum.external_errors, each.external_errors);
    if (each.oldest_pending)
      sum.oldest_pending = std::min(sum.oldest_pending.value_or(WallTime::max()), *each.oldest_pending);
    for (const auto& [name, counts] : each.components) {
      for (const auto field : store::kComponentFields) sum.components[name].*field += counts.*field;
    }
    for (const auto& [name, counts] : each.senders) {
      engine::SenderTotals& sender = sum.senders[name];
      sender.pending += counts.pending;
      sender.received += counts.received;
      // Every node has the Error Queue, so the fullest account stands for all.
      sender.errors = std::max(sender.errors, counts.errors);
      sender.stored_bytes = std::max(sender.stored_bytes, counts.stored_bytes);
    }
  }
  sum.error += sum.external_errors;
  return totals_.emplace(std::move(sum));
}

std::vector<engine::Backlog> ScatterGatherView::backlogs(engine::BacklogOrder order,
                                                         const engine::KeyRange& range) const {
  std::vector<engine::Backlog> rows = merge_rows(
      ask({.topic = Topic::backlogs, .order = order, .range = range}), &PeerReply::backlogs,
      [](const auto& row) { return std::tuple(row.key, row.output, row.sender); },
      [](auto& sum, const auto& row) {
        sum.copies += row.copies;
        if (row.oldest_arrival >= sum.oldest_arrival) return;
        sum.oldest_arrival = row.oldest_arrival;
        sum.last_failure = row.last_failure;
      });
  return cut_to(range, std::move(rows), &engine::Backlog::key);
}

std::vector<engine::OutputBacklog> ScatterGatherView::output_backlogs() const {
  return merge_rows(
      ask({Topic::output_backlogs}), &PeerReply::output_backlogs,
      [](const auto& row) { return std::pair(row.output, row.sender); },
      [](auto& sum, const auto& row) { sum.add(row); });
}

// Every node has the Error Queue, so the fullest account stands for all.
std::vector<engine::ErrorGroup> ScatterGatherView::error_groups() const {
  return merge_rows(
      ask({Topic::error_groups}), &PeerReply::error_groups,
      [](const auto& row) { return std::tuple(row.component, row.cause, row.status, row.sender); },
      [](auto& fullest, const auto& row) {
        if (row.copies > fullest.copies) fullest = row;
      });
}

std::vector<admin::Alert> ScatterGatherView::alerts() const {
  std::vector<PeerReply> all = ask({Topic::alerts});
  for (PeerReply& reply : all) {
    for (admin::Alert& alert : reply.alerts) {
      if (alert.kind == admin::Alert::Kind::storage) alert.text = fmt::format("On {}: {}", reply.node, alert.text);
    }
  }
  std::vector<admin::Alert> alerts = merge_rows(
      all, &PeerReply::alerts, [](const auto& row) { return std::tuple(row.kind, row.component, row.sender); },
      [](auto& gravest, const auto& row) {
        if (row.level > gravest.level) gravest = row;
      });
  std::ranges::stable_sort(alerts, std::ranges::greater(), &admin::Alert::level);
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
  std::vector<engine::FlowState> rows = merge_rows(
      ask({.topic = Topic::flows, .range = keys}), &PeerReply::flows,
      [](const auto& row) { return engine::flow_key(row.owner); },
      [](auto& sum, const auto& row) {
        sum.paused |= row.paused;
        sum.breaker = std::max(sum.breaker, row.breaker);
        sum.in_flight += row.in_flight;
        if (sum.limits == FlowLimits()) sum.limits = row.limits;
      });
  return cut_to(keys, std::move(rows), &engine::FlowState::owner);
}

}  // namespace safegate::cluster
