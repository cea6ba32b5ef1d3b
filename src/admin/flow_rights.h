#pragma once

#include "admin/access.h"
#include "message/flow.h"

namespace safegate::admin {

// A named sender's flows belong to its locker. A flow without a sender can have messages in any locker, so a right to
// all of it is that right in every locker. Any thread may call.
inline bool may_for_flow(const User& user, Rights needed, const config::Graph& graph, const Owner& owner) {
  if (user.is_superuser) return true;
  return owner.sender.empty() ? may_everywhere(user, needed, graph) : may_for_sender(user, needed, graph, owner.sender);
}

}  // namespace safegate::admin
