#pragma once

#include <string>
#include <string_view>

#include "http/url.h"

// Keeps stored credentials out of the API's responses. Any thread may call.
namespace safegate::admin {

using http::kMask;
using http::mask_userinfo;

// Returns a property's value as it may be shown.
std::string mask_property(std::string_view name, std::string_view value);

// Reports whether mask_property() would hide any part of the value.
bool is_credential(std::string_view name, std::string_view value);

}  // namespace safegate::admin
