#pragma once

#include <string_view>

namespace safegate::config {

// The input that alerts come from. It is in the graph only if the setting of this name, its connector, is in the file.
inline constexpr std::string_view kAlertInput = "alerts.to";

}  // namespace safegate::config
