#include "cluster/replica/membership.h"

#include <xxhash.h>

#include <algorithm>
#include <tuple>

#include "base/log.h"

namespace safegate::cluster {
namespace {

constexpr Duration kHeartbeatPeriod = 1s, kProbePeriod = 1s;
// The broker gives up on a silent node after ten seconds, and only then makes another the leader. So a leader that is
// cut off has stopped by then.
constexpr Duration kOutOfTouchAfter = 5s;
// A node that is in touch has been heard within this time, by any node that is in touch too.
constexpr Duration kGoneAfter = 2 * kOutOfTouchAfter;
constexpr uint16_t kProbeWindow = 64;

}  // namespace

uint64_t hash_of_component(std::string_view name) { return XXH3_64bits(name.data(), name.size()); }

void Membership::tick(bool may_lead) {
  const Instant now = context_.now();
  if (!std::exchange(is_beating_, true)) {
    // The silence so far was this node's own.
    for (auto& [run, member] : members_) member.heard = now;
    confirmed_beat_ = now;
  }
  if (is_in_touch()) std::erase_if(members_, [&](const auto& each) { return now > each.second.heard + kGoneAfter; });
  for (const auto& [sender, count] : hooks_.take_admitted()) admitted_[sender] += count;
  if (context_.broker.trouble()) return;

  // A node that stays behind the log sends nothing, so it must let another lead.
  may_lead &= now < confirmed_beat_ + kGoneAfter && !is_name_taken();
  if (may_lead && reader_ == 0) {
    reader_ = context_.broker.read(leader_queue(), kProbeWindow, 0,
                                   [this](Broker::Delivery&& delivery) { on_probe(delivery.tag); });
    held_probe_ = 0;
    probe_at_ = {};
  } else if (!may_lead && reader_ != 0) {
    context_.broker.close(std::exchange(reader_, 0));
    has_probe_ = false;
  }
  if (now >= beat_at_ || !admitted_.empty()) beat();
  if (now >= probe_at_) probe();
}

void Membership::on_interrupted() {
  if (reader_ != 0 && context_.broker.is_connected()) context_.broker.close(reader_);
  reader_ = 0;
  has_probe_ = is_beating_ = false;
  beat_at_ = probe_at_ = {};
}

void Membership::beat() {
  if (!is_beating_ || is_name_taken()) return;
  beat_at_ = context_.now() + kHeartbeatPeriod;
  hooks_.post({.leases = {own_leases_.begin(), own_leases_.end()},
               .admitted = std::exchange(admitted_, {}),
               .components = own_components_,
               .holds_dispatch = holds_dispatch_,
               .claims_leadership = has_probe_,
               .started = started_});
}

void Membership::probe() {
  probe_at_ = context_.now() + kProbePeriod;
  if (context_.broker.is_refusing(leader_queue())) return;
  context_.broker.publish(leader_queue(), "", [this](Broker::Confirmation confirmation) {
    if (confirmation == Broker::Confirmation::no_queue) context_.broker.fail("The broker's queue v2.leader is gone.");
  });
}

// The leader keeps the latest probe, so that the broker gives it to the next leader at once.
void Membership::on_probe(uint64_t tag) {
  if (const uint64_t before = std::exchange(held_probe_, tag); before != 0)
    context_.broker.acknowledge(reader_, before);
  if (std::exchange(has_probe_, true)) return;
  leader_ = 0;
  beat();
}

Membership::Member& Membership::hear_from(uint64_t writer, const std::string& node) {
  if (!members_.contains(writer)) {
    // A node that has started again is sending nothing of what it was, and needs to hear what the others are.
    std::erase_if(members_, [&](const auto& each) { return each.second.node == node; });
    beat_at_ = {};
  }
  Member& member = members_[writer];
  member.node = node;
  member.heard = context_.now();
  return member;
}

void Membership::on_heartbeat(uint64_t writer, const Record& record) {
  const Heartbeat& heartbeat = *record.heartbeat;
  // What is read before this node beats may be from its own earlier process.
  if (is_beating_ && record.node == node_ && std::tie(heartbeat.started, writer) < std::tie(started_, run_)) {
    if (!is_name_taken()) log::error("cluster: another node runs under the name {}, so set cluster.node", node_);
    name_taken_until_ = context_.now() + kOutOfTouchAfter;
  }
  Member& member = hear_from(writer, record.node);
  member.leases = {heartbeat.leases.begin(), heartbeat.leases.end()};
  member.components = heartbeat.components;
  member.holds_dispatch = heartbeat.holds_dispatch;
  // The broker does not tell a reader that it has chosen another. If this node is still the one, a probe will come.
  if (heartbeat.claims_leadership && writer != run_ && leader_ == run_) has_probe_ = false;
  if (heartbeat.claims_leadership) leader_ = writer;
  if (!heartbeat.claims_leadership && leader_ == writer) leader_ = 0;
  if (writer == run_) confirmed_beat_ = std::max(confirmed_beat_, record.instant);
}

void Membership::on_lease(uint64_t writer, const std::string& node, const CopyVersion& copy) {
  hear_from(writer, node).leases.insert(copy);
}

void Membership::set_lease(const CopyVersion& copy, bool is_held) {
  if (is_held) {
    own_leases_.insert(copy);
  } else if (own_leases_.erase(copy) > 0) {
    beat_at_ = {};
  }
}

void Membership::set_components(std::vector<uint64_t> hashes) {
  std::ranges::sort(hashes);
  own_components_ = std::move(hashes);
  beat();
}

void Membership::hold_dispatch(bool holds) {
  if (std::exchange(holds_dispatch_, holds) != holds) beat();
}

bool Membership::is_in_touch() const { return is_beating_ && context_.now() < confirmed_beat_ + kOutOfTouchAfter; }

bool Membership::is_dispatch_held() const {
  return holds_dispatch_ || std::ranges::any_of(members_, [](const auto& each) { return each.second.holds_dispatch; });
}

bool Membership::is_leased(const CopyVersion& copy) const {
  return std::ranges::any_of(members_, [&](const auto& each) { return each.second.leases.contains(copy); });
}

bool Membership::has_another_node(uint64_t component) const {
  return !std::ranges::binary_search(own_components_, component) &&
         std::ranges::any_of(members_, [&](const auto& each) {
           return each.first != run_ && std::ranges::binary_search(each.second.components, component);
         });
}

std::vector<std::string> Membership::living_nodes() const {
  std::vector<std::string> nodes;
  for (const auto& [run, member] : members_) nodes.push_back(member.node);
  std::ranges::sort(nodes);
  return nodes;
}

std::string Membership::leader() const {
  const auto found = members_.find(leader_);
  return found == members_.end() ? std::string() : found->second.node;
}

}  // namespace safegate::cluster
