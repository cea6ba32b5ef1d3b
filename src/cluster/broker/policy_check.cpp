#include "cluster/broker/policy_check.h"

#include "base/log.h"

namespace safegate::cluster {
namespace {

constexpr Duration kPolicyCheckPeriod = 1s;
// A quorum queue tells its publishers that it is full only after it has taken a message too many.
constexpr int kCanaryTries = 5;
// The canary stays away for long enough that every node finds it gone.
constexpr Duration kCanaryAbsence = 3s;
// The broker looks for unused queues every five seconds.
constexpr Duration kExpirySlack = 10s;
// Two losses that are further apart than this are not taken for the work of one policy.
constexpr Duration kLongestExpiry = 24h;

}  // namespace

void PolicyCheck::run() {
  if (context_.now() < ask_at_ || context_.broker.is_refusing(canary_queue())) return;
  ask_at_ = kNever;
  if (!std::exchange(is_canary_gone_, false)) return ask(kCanaryTries);
  context_.broker.declare(canary_queue(), [this] { ask(kCanaryTries); });
}

void PolicyCheck::ask(int tries_left) {
  context_.broker.publish(canary_queue(), "", [this, tries_left](Broker::Confirmation confirmation) {
    if (confirmation == Broker::Confirmation::no_queue) return on_canary_gone();
    const bool is_taken = confirmation == Broker::Confirmation::taken;
    if (is_taken && tries_left > 1) return ask(tries_left - 1);
    if (is_taken && overflow_ != Overflow::drops) {
      log::warn(
          "cluster: a policy on the broker sets overflow to drop-head or reject-publish-dlx, or message-ttl to almost "
          "nothing, so the work queues could lose messages. All messages go through the log, which is slower, until "
          "overflow is reject-publish for them");
    }
    overflow_ = is_taken ? Overflow::drops : Overflow::refuses;
    ask_at_ = context_.now() + kPolicyCheckPeriod;
  });
}

// One loss may be an operator's doing. The second gives the policy's period, and a canary that lives for twice that
// shows that the policy has been removed.
void PolicyCheck::on_canary_gone() {
  const Instant now = context_.now();
  if (last_gone_ && now - *last_gone_ <= kLongestExpiry) {
    expires_until_ = now + 2 * (now - *last_gone_) + kExpirySlack;
    log::warn(
        "cluster: a policy on the broker sets expires, which deletes the work queues and their messages while no node "
        "runs. All messages go through the log, which is slower, until it is removed for them");
  }
  last_gone_ = now;
  is_canary_gone_ = true;
  ask_at_ = now + kCanaryAbsence;
}

void PolicyCheck::on_disconnected() {
  ask_at_ = {};
  overflow_ = Overflow::unknown;
  is_canary_gone_ = false;
}

}  // namespace safegate::cluster
