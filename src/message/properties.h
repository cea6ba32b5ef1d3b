#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "message/copy.h"

// Reads and sets a copy's properties. Those that were set on the copy override those that follow from its content:
// http:method, http:path, http:query and http:header:<lower-case name>. The latter are worked out when read, so that
// intake pays nothing. Any thread that owns the copy may call.
namespace safegate {

inline constexpr std::string_view kHeaderPropertyPrefix = "http:header:";
inline constexpr std::string_view kErrorComponentName = "rhapsody:ErrorCommunicationPointName";
inline constexpr std::string_view kErrorComponentId = "rhapsody:ErrorCommunicationPointId";
inline constexpr std::string_view kErrorFilterName = "rhapsody:ErrorFilterName";
inline constexpr std::string_view kErrorCause = "rhapsody:ErrorCause";
inline constexpr std::string_view kErrorDetail = "ErrorDetail";
// The copy stands in for one whose body has been erased, and must not be sent.
inline constexpr std::string_view kExpungedProperty = "webhook:expunged";

// Returns no values if the property is missing. The views are valid while the copy is unchanged.
std::vector<std::string_view> property_values(const Copy& copy, std::string_view name);

// Returns the property's values joined with ", ", or nothing if it is missing.
std::optional<std::string> property_text(const Copy& copy, std::string_view name);

Properties all_properties(const Copy& copy);

// Replaces every property that has the name of one of `changes`.
void set_properties(Properties& properties, Properties changes);

}  // namespace safegate
