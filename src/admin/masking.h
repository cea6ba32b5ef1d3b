#pragma once

#include <string>
#include <string_view>

// Keeps stored credentials out of answers.
namespace safegate::admin {

inline constexpr std::string_view kMask = "***";

// With the userinfo of every URI in the text replaced by the mask.
std::string mask_userinfo(std::string_view text);

// A property's value as it may be shown.
std::string mask_property(std::string_view name, std::string_view value);

// Whether any part of the value would be hidden.
bool is_credential(std::string_view name, std::string_view value);

}  // namespace safegate::admin
