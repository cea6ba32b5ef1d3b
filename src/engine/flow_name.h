#pragma once

#include <string>
#include <string_view>

#include "config/graph.h"
#include "message/copy.h"

// Checks the names of flows, and works them out for inputs that have a `flow`. Any thread may call.
namespace safegate::engine {

// Reports whether the text is 1 to kLongestFlowName bytes of UTF-8, without a control character.
bool is_flow_name(std::string_view text);

// Returns the name that the input's `flow` gives a new message. It is empty if the message lacks a property that the
// setting needs. Text that cannot be a name gives its start and a digest of all of it.
std::string flow_at_input(const config::Component& input, const Copy& copy);

}  // namespace safegate::engine
