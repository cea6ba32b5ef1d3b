#pragma once

#include "admin/answer.h"
#include "base/time.h"
#include "message/message.h"

// A message as the API shows it, with credentials masked. The principal must be one of its copies.
namespace safegate::admin {

// A row of a search.
Json message_summary(const Message& message, const Copy& principal);

// The same, with the principal's properties, all the copies, and their events as one path.
Json message_detail(const Message& message, const Copy& principal, Moment moment);

}  // namespace safegate::admin
