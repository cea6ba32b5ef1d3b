#include "outputs/tcp/reply_ledger.h"

#include <algorithm>

namespace safegate::outputs {
namespace {

constexpr size_t kAnsweredIdsRemembered = 1024;

}  // namespace

bool ReplyLedger::is_clear_for(const std::string& control_id, const std::string& copy_id) const {
  const auto debt = debts_.find(control_id);
  return debt == debts_.end() || debt->second.copy_id == copy_id;
}

void ReplyLedger::sent(const std::string& control_id, const std::string& copy_id) {
  Debt& debt = debts_[control_id];
  debt.copy_id = copy_id;
  ++debt.replies;
}

void ReplyLedger::credited(const std::string& control_id) {
  if (const auto debt = debts_.find(control_id); debt != debts_.end()) pay(debt);
}

engine::Stray ReplyLedger::stray(const std::string& control_id) {
  using engine::Stray;
  if (const auto debt = debts_.find(control_id); debt != debts_.end()) {
    const Stray why = debt->second.has_answer ? Stray::duplicate : Stray::late;
    pay(debt);
    return why;
  }
  const bool was_answered = !control_id.empty() && std::ranges::count(answered_, TextHash()(control_id)) > 0;
  return was_answered ? Stray::duplicate : Stray::unsolicited;
}

void ReplyLedger::pay(TextMap<Debt>::iterator debt) {
  debt->second.has_answer = true;
  if (--debt->second.replies > 0) return;
  answered_.push_back(TextHash()(debt->first));
  if (answered_.size() > kAnsweredIdsRemembered) answered_.pop_front();
  debts_.erase(debt);
}

}  // namespace safegate::outputs
