#pragma once

#include <string>

namespace safegate::admin {

// The schemas that routes name, as a JSON object. Those that follow from tables in the code are added by openapi.cpp.
std::string schemas_text();

}  // namespace safegate::admin
