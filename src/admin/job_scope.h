#pragma once

#include <string>
#include <vector>

#include "admin/orders.h"
#include "message/message.h"

namespace safegate::admin {

// Which parts of a matching message a job acts on; an empty suffix is all of it. A filter that describes some of its
// unfinished copies means those, and not their siblings: reprocessing one output's errors leaves another's alone.
std::vector<std::string> suffixes_to_act_on(const JobOrder& order, const Message& message);

}  // namespace safegate::admin
