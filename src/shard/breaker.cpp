#include "shard/breaker.h"

namespace safegate::shard {
namespace {

enum class HealthSignal : uint8_t { none, up, down };

// A status such as 404 is about one message, and shows that the receiver is up.
HealthSignal sign_of(const engine::Outcome* outcome) {
  using Kind = engine::Outcome::Kind;
  if (outcome == nullptr || outcome->kind == Kind::postponed) return HealthSignal::none;
  const uint16_t status = outcome->status;
  if (outcome->kind == Kind::sent) return HealthSignal::up;
  if (outcome->kind == Kind::message_error) return status == 0 ? HealthSignal::none : HealthSignal::up;
  return status == 0 || status == 408 || status == 429 || status >= 500 ? HealthSignal::down : HealthSignal::up;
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
  waiters.wake_all();
}

Instant Breaker::blocks_attempts_until() {
  if (!open_.load(std::memory_order_relaxed)) return {};
  const std::lock_guard lock(mutex_);
  if (!open_) return {};
  return probing_ ? kNever : cooled_at_;
}

Breaker::Admission Breaker::ask(Instant now) {
  if (!open_.load(std::memory_order_relaxed)) return Admission::given;
  const std::lock_guard lock(mutex_);
  if (!open_) return Admission::given;
  if (probing_ || now < cooled_at_) return Admission::refused;
  probing_ = true;
  return Admission::as_probe;
}

void Breaker::close() {
  const std::lock_guard lock(mutex_);
  failures_ = 0;
  if (open_.exchange(false)) waiters.wake_all();
}

void Breaker::report(Admission admission, const engine::Outcome* outcome, Instant now) {
  const bool was_probe = admission == Admission::as_probe;
  if (!was_probe && !enabled_.load(std::memory_order_relaxed)) return;
  const HealthSignal sign = sign_of(outcome);
  if (!was_probe && sign != HealthSignal::down && failures_.load(std::memory_order_relaxed) == 0) return;

  const std::lock_guard lock(mutex_);
  const bool was_open = open_;
  if (was_probe) probing_ = false;
  if (sign == HealthSignal::up) {
    failures_ = 0;
    open_ = false;
  } else if (sign == HealthSignal::down && enabled_ && (was_open ? was_probe : ++failures_ >= settings_.failures)) {
    open_ = true;
    cooled_at_ = now + settings_.cooldown;
  }
  if (was_probe || open_ != was_open) waiters.wake_all();
}

engine::BreakerState Breaker::state() {
  const std::lock_guard lock(mutex_);
  if (!enabled_) return engine::BreakerState::off;
  if (!open_) return engine::BreakerState::closed;
  return probing_ ? engine::BreakerState::probing : engine::BreakerState::open;
}

void SenderBreakers::configure(const std::optional<config::BreakerSettings>& settings) {
  const std::lock_guard lock(mutex_);
  settings_ = settings;
  for (auto& [sender, breaker] : breakers_) breaker.configure(settings);
}

Breaker& SenderBreakers::of(const std::string& sender) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = breakers_.try_emplace(sender);
  if (is_new) entry->second.configure(settings_);
  return entry->second;
}

engine::BreakerSummary SenderBreakers::summary() {
  const std::lock_guard lock(mutex_);
  engine::BreakerSummary summary{settings_ ? engine::BreakerState::closed : engine::BreakerState::off};
  for (auto& [sender, breaker] : breakers_) {
    const engine::BreakerState state = breaker.state();
    summary.state = std::max(summary.state, state);
    if (state >= engine::BreakerState::open) summary.open_for.push_back(sender);
  }
  return summary;
}

}  // namespace safegate::shard
