#include "admin/job_scope.h"

#include <set>

namespace safegate::admin {
namespace {

bool describes(const engine::Filter& filter, const Copy& copy) {
  const bool wants_errors = filter.queue || filter.cause || filter.state == MessageState::error;
  return (!wants_errors || copy.state == CopyState::error) && (!filter.output || copy.component == filter.output) &&
         (!filter.cause || copy.cause == filter.cause);
}

bool is_covered(std::string_view suffix, const std::set<std::string_view>& chosen) {
  while (!chosen.contains(suffix)) {
    const size_t dash = suffix.rfind('-');
    if (dash == suffix.npos) return false;
    suffix = suffix.substr(0, dash);
  }
  return true;
}

}  // namespace

std::vector<std::string> suffixes_to_act_on(const JobOrder& order, const Message& message) {
  using Kind = engine::Action::Kind;
  const bool takes_whole_messages = order.action.kind == Kind::remove || order.action.kind == Kind::reinject;
  // A message in a Failed Queue or Archive has moved on from the output that the filter names.
  if (takes_whole_messages || order.filter.queue.value_or(engine::Queue::error) != engine::Queue::error) return {""};

  std::set<std::string_view> chosen;
  bool spares_some = false;
  for (const Copy& copy : message.copies) {
    if (copy.state != CopyState::error && copy.state != CopyState::pending) continue;
    if (!describes(order.filter, copy)) {
      spares_some = true;
    } else if (!is_covered(copy.suffix, chosen)) {
      chosen.insert(copy.suffix);
    }
  }
  if (!spares_some || chosen.empty()) return {""};
  return {chosen.begin(), chosen.end()};
}

}  // namespace safegate::admin
