#pragma once

#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/graph.h"
#include "engine/action.h"
#include "engine/store.h"
#include "message/message.h"

namespace safegate::engine {

// The steps that carry out an action on a message as it was read, or why there are none. Each step stands alone: after
// a conflict, read the message again and ask again. Only an edit needs the message's bodies.
Result<std::vector<Step>, ActionResult> steps_for(const config::Graph& graph, const Action& action,
                                                  const Message& message, std::string_view suffix, Moment now);

}  // namespace safegate::engine
