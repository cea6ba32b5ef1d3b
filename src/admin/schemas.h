#pragma once

#include <string_view>

namespace safegate::admin {

// The schemas that routes name, as a JSON object. Those that follow from tables in the code are added by openapi.cpp.
std::string_view schemas_text();

}  // namespace safegate::admin
