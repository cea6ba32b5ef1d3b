#include "net/buffer_budget.h"

#include <algorithm>

namespace safegate::net {
namespace {

// Under pressure a message is read in pieces of this size until it is known to be small or has a grant.
constexpr uint64_t kCautiousRead = 2 * kKiB;
// The first grant of a message whose size is not announced.
constexpr uint64_t kFirstGrant = 32 * kKiB;
// Fewer bytes are no progress, so that a peer cannot keep its memory by dripping.
constexpr uint64_t kProgressStep = 4 * kKiB;
constexpr Duration kGrantPeriod = 10ms;
constexpr Duration kNewcomerFor = 1s;
// These keep one iteration of the loop short.
constexpr int kAdmittedPerTurn = 16, kDroppedPerTurn = 64, kNewcomersTried = 64;

}  // namespace

void reserve_exactly(std::string& text, uint64_t capacity) {
  if (capacity <= text.capacity()) return;
  std::string larger;
  larger.reserve(capacity);
  text.swap(larger.append(text));
}

void BufferBudget::configure(Limits limits) {
  limits_ = limits;
  loop_.soon(serving_);
}

uint64_t BufferBudget::limited_allowance(Account& account, Demand demand) {
  if (account.waits_) return 0;
  demand.is_exact &= !account.has_stalled_;
  const uint64_t needed = demand.is_exact ? demand.most : std::min(demand.used + kCautiousRead, demand.most);
  if (needed > std::max({kSmall, account.granted_, demand.is_exact ? account.held_ : 0})) {
    const uint64_t guess = account.has_stalled_ ? 0 : std::max(kFirstGrant, 4 * account.granted_);
    const uint64_t bytes = demand.is_exact ? demand.most : std::min(std::max(guess, 2 * needed), demand.most);
    if (!ask(account, bytes, bytes == demand.most)) return 0;
  } else if (account.granted_ == 0 && is_full()) {
    account.wanted_ = 0;
    wait(account);
    return 0;
  }
  const bool is_covered = demand.is_exact || account.granted_ >= demand.most;
  if (!is_covered && account.granted_ > 0) return account.granted_ - demand.used;
  if (is_calm()) return kUnlimited;
  return std::max(kCautiousRead, is_covered ? demand.most - std::min(demand.used, demand.most) : 0);
}

void BufferBudget::book(Account& account, uint64_t held, uint64_t granted, Pool pool) {
  total_ -= account.charged();
  used(account.pool_) -= account.charged();
  account.held_ = held;
  account.granted_ = granted;
  account.charged_ = footprint(std::max(held, granted));
  account.pool_ = pool;
  total_ += account.charged();
  used(pool) += account.charged();
}

void BufferBudget::change(Account& account, uint64_t held) {
  const bool was_large = account.charged() > kSmall;
  book(account, held, account.granted_, account.pool_);
  if (account.waits_) return;
  if (account.charged() == 0) return account.link_.unlink();
  if (!account.link_.linked() || was_large != (account.charged() > kSmall)) list_as_progressing(account);
  if (is_over() && !serving_.armed()) loop_.soon(serving_);
}

void BufferBudget::list_as_progressing(Account& account) {
  account.since_ = loop_.now();
  if (account.charged() > 0) (account.charged() > kSmall ? large_ : small_).push_back(account.link_);
}

bool BufferBudget::note_traffic(Account& account, uint64_t bytes) {
  account.traffic_ += bytes;
  if ((account.progress_ += bytes) < kProgressStep) return false;
  account.progress_ = 0;
  if (!account.waits_) list_as_progressing(account);
  return true;
}

void BufferBudget::clear(Account& account) {
  end_wait(account);
  if (std::exchange(account.period_, 0) == period_) just_granted_ -= account.granted_;
  book(account, 0, 0, Pool::none);
  if (!waiting_.empty()) loop_.soon(serving_);
}

BufferBudget::Charge BufferBudget::complete(Account& account, uint64_t bytes) {
  const Charge charge{bytes, account.pool_};
  release(account);
  total_ += footprint(bytes);
  backlog_ += bytes;
  used(charge.pool) += footprint(bytes);
  return charge;
}

void BufferBudget::release(const Charge& charge) {
  total_ -= footprint(charge.bytes);
  backlog_ -= charge.bytes;
  used(charge.pool) -= footprint(charge.bytes);
  if (!waiting_.empty()) loop_.soon(serving_);
}

bool BufferBudget::ask(Account& account, uint64_t bytes, bool is_all) {
  account.wanted_ = bytes;
  account.wants_all_ = is_all;
  account.since_ = loop_.now();
  Pool pool = account.pool_ == Pool::overdraft ? Pool::overdraft : Pool::none;
  if (pool == Pool::none && (waiting_.empty() || waiters_lack_memory_) && backlog_admits(account)) {
    pool = pool_for(account);
  }
  pool == Pool::none ? wait(account) : grant(account, pool);
  return pool != Pool::none;
}

void BufferBudget::wait(Account& account) {
  const Instant time = account.since_ = loop_.now();
  // The traffic is scaled down to that of one second.
  if (const auto seconds = static_cast<uint64_t>((time - account.traffic_since_) / 1s); seconds > 1) {
    account.traffic_ = account.traffic_since_ == Instant() ? 0 : account.traffic_ / seconds;
    account.traffic_since_ = time - 1s;
  }
  account.waits_ = true;
  waiting_.push_back(account.link_);
  // Among equals the latest comes first, since the others have the turn of the oldest ahead of them.
  const uint64_t weight = account.wanted_ + account.traffic_;
  account.newcomer_ = newcomers_.emplace_hint(newcomers_.lower_bound(weight), weight, &account);
  loop_.soon(serving_);
}

void BufferBudget::end_wait(Account& account) {
  account.waits_ = false;
  account.link_.unlink();
  if (account.newcomer_) newcomers_.erase(*account.newcomer_);
  account.newcomer_.reset();
}

bool BufferBudget::backlog_admits(const Account& account) {
  if (limits_.backlog == kUnlimited || account.wanted_ == 0) return true;
  if (loop_.now() >= period_ends_) {
    period_ends_ = loop_.now() + kGrantPeriod;
    ++period_;
    just_granted_ = 0;
  }
  const uint64_t ahead = backlog_ + just_granted_;
  // However large the messages are, one is read while another is handled.
  return ahead + 12 * account.wanted_ <= limits_.backlog ||
         ahead <= std::max(limits_.backlog / 4, account.wanted_ + kSmall);
}

bool BufferBudget::limit_admits(const Account& account) {
  return total_ - used(Pool::overdraft) - account.charged() + footprint(account.wanted_) <= limits_.bytes;
}

BufferBudget::Pool BufferBudget::pool_for(const Account& account) {
  const auto others_in = [&](Pool pool) { return used(pool) - (account.pool_ == pool ? account.charged() : 0); };
  const uint64_t wanted = footprint(account.wanted_);
  if (!limit_admits(account)) return Pool::none;
  // Messages that may ask again leave room for each other's last grants.
  const uint64_t common = limits_.bytes / (account.wants_all_ ? 2 : 4);
  if (others_in(Pool::common) + wanted <= common) return Pool::common;
  const bool is_new = loop_.now() < account.since_ + kNewcomerFor;
  return is_new && others_in(Pool::reserve) + 4 * wanted <= limits_.bytes / 4 ? Pool::reserve : Pool::none;
}

void BufferBudget::grant(Account& account, Pool pool) {
  end_wait(account);
  if (account.wanted_ > 0) {
    if (std::exchange(account.period_, period_) == period_) just_granted_ -= account.granted_;
    just_granted_ += account.wanted_;
    book(account, account.held_, account.wanted_, pool);
  }
  list_as_progressing(account);
}

void BufferBudget::serve() {
  int dropped = 0, admitted = 0;
  while (dropped < kDroppedPerTurn && is_over() &&
         (shrink_slowest() || drop_slowest(stalled_) || drop_slowest(small_))) {
    ++dropped;
  }
  waiters_lack_memory_ = false;
  for (; admitted < kAdmittedPerTurn; ++admitted) {
    Account* account = admit_next();
    if (account == nullptr) break;
    account->on_room_();
  }
  if (dropped == kDroppedPerTurn || admitted == kAdmittedPerTurn) return loop_.soon(serving_);
  if (is_over() || !waiting_.empty()) loop_.timers().set(serving_, loop_.now() + kGrantPeriod);
}

// The account that has waited longest and the lightest newcomer take turns.
BufferBudget::Account* BufferBudget::admit_next() {
  if (waiting_.empty() || is_full()) return nullptr;
  Account& oldest = waiting_.front();
  if (oldest_is_next_ && backlog_admits(oldest) && admit(oldest)) {
    oldest_is_next_ = false;
    return &oldest;
  }
  bool is_backed_up = false;
  int tried = 0;
  for (auto next = newcomers_.begin(); next != newcomers_.end() && !is_backed_up && tried < kNewcomersTried;) {
    Account& account = *next->second;
    if (loop_.now() >= account.since_ + kNewcomerFor) {
      account.newcomer_.reset();
      next = newcomers_.erase(next);
      continue;
    }
    is_backed_up = !backlog_admits(account);
    if (!is_backed_up && admit(account)) {
      oldest_is_next_ = true;
      return &account;
    }
    ++next;
    ++tried;
  }
  if (!is_backed_up && backlog_admits(oldest) && admit(oldest)) return &oldest;
  if (used(Pool::overdraft) > 0) return nullptr;
  grant(oldest, Pool::overdraft);
  return &oldest;
}

bool BufferBudget::admit(Account& account) {
  for (;;) {
    Pool pool = pool_for(account);
    if (pool == Pool::none && used(Pool::overdraft) == 0 && &account == &waiting_.front()) pool = Pool::overdraft;
    if (pool != Pool::none || account.wanted_ == 0) {
      grant(account, pool);
      return true;
    }
    if (shrink_slowest()) continue;
    // A message that no pool can hold waits for the overdraft, which no drop would free.
    if (limit_admits(account) || footprint(account.wanted_) > limits_.bytes / 2 || !drop_slowest(stalled_)) break;
  }
  waiters_lack_memory_ = true;
  return false;
}

// Bytes that have come since the loop last polled are unread through no fault of the peer's.
bool BufferBudget::slowest_has_stalled(const IntrusiveList<Account>& holders) const {
  return !holders.empty() && holders.front().since_ + limits_.patience <= now() - loop_.time_in_turn();
}

bool BufferBudget::shrink_slowest() {
  if (!slowest_has_stalled(large_)) return false;
  Account& slowest = large_.front();
  if (slowest.granted_ > 0) {
    slowest.has_stalled_ = true;
    slowest.shrink_();
    if (std::exchange(slowest.period_, 0) == period_) just_granted_ -= slowest.granted_;
    // It keeps enough to go on dripping without asking again. A small message needs no grant for that.
    const uint64_t kept = std::min(slowest.granted_, slowest.held_ + kProgressStep);
    book(slowest, slowest.held_, kept > kSmall ? kept : 0, kept > kSmall ? Pool::stalled : Pool::none);
  }
  slowest.link_.unlink();
  slowest.charged() > kSmall ? stalled_.push_back(slowest.link_) : list_as_progressing(slowest);
  return true;
}

bool BufferBudget::drop_slowest(IntrusiveList<Account>& holders) {
  if (!slowest_has_stalled(holders)) return false;
  Account& slowest = holders.front();
  list_as_progressing(slowest);
  slowest.on_too_slow_();
  return true;
}

}  // namespace safegate::net
