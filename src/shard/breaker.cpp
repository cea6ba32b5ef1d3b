#include "shard/breaker.h"

namespace safegate::shard {
namespace {

enum class Sign : uint8_t { none, up, down };

// A status such as 404 is about one message, and shows that the receiver is up.
Sign sign_of(const engine::Outcome* outcome) {
  using Kind = engine::Outcome::Kind;
  if (outcome == nullptr || outcome->kind == Kind::postponed) return Sign::none;
  const uint16_t status = outcome->status;
  if (outcome->kind == Kind::sent) return Sign::up;
  if (outcome->kind == Kind::message_error) return status == 0 ? Sign::none : Sign::up;
  return status == 0 || status == 408 || status == 429 || status >= 500 ? Sign::down : Sign::up;
}

}  // namespace

void Breaker::configure(const std::optional<config::BreakerSettings>& settings) {
  const std::lock_guard lock(mutex_);
  enabled_ = settings.has_value();
  if (settings) {
    settings_ = *settings;
  } else {
    open_ = false;
    failures_ = 0;
  }
}

Instant Breaker::closed_to_attempts_until(Instant now) {
  if (!open_.load(std::memory_order_relaxed)) return now;
  const std::lock_guard lock(mutex_);
  if (!open_) return now;
  return probing_ ? kNever : cooled_at_;
}

Breaker::Leave Breaker::ask(Instant now) {
  if (!open_.load(std::memory_order_relaxed)) return Leave::given;
  const std::lock_guard lock(mutex_);
  if (!open_) return Leave::given;
  if (probing_ || now < cooled_at_) return Leave::refused;
  probing_ = true;
  return Leave::as_probe;
}

bool Breaker::report(Leave leave, const engine::Outcome* outcome, Instant now) {
  const bool was_probe = leave == Leave::as_probe;
  if (!was_probe && !enabled_.load(std::memory_order_relaxed)) return false;
  const Sign sign = sign_of(outcome);
  if (!was_probe && sign != Sign::down && failures_.load(std::memory_order_relaxed) == 0) return false;

  const std::lock_guard lock(mutex_);
  const bool was_open = open_;
  if (was_probe) probing_ = false;
  if (sign == Sign::up) {
    failures_ = 0;
    open_ = false;
  } else if (sign == Sign::down && enabled_ && (was_open ? was_probe : ++failures_ >= settings_.failures)) {
    open_ = true;
    cooled_at_ = now + settings_.cooldown;
  }
  return was_probe || open_ != was_open;
}

engine::BreakerState Breaker::state() {
  const std::lock_guard lock(mutex_);
  if (!enabled_) return engine::BreakerState::off;
  if (!open_) return engine::BreakerState::closed;
  return probing_ ? engine::BreakerState::probing : engine::BreakerState::open;
}

}  // namespace safegate::shard
