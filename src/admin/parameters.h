#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// What the readers of queries and bodies share.
namespace safegate::admin {

// Names and values, in order.
using Parameters = std::vector<std::pair<std::string, std::string>>;

// A parameter that a call takes.
struct ParameterInfo {
  std::string_view name;
  std::string_view description;
  std::string_view type = "string";
  // If there are any, the only values.
  std::span<const std::string_view> choices = {};
  bool repeats = false;
};

// Gives each name its right spelling. It fails on an unknown name, and on a repeat that is not allowed.
Result<Parameters> check_parameters(Parameters parameters, std::span<const ParameterInfo> known);

// The value's place among the choices, whatever its case and the spaces around it.
Result<size_t> read_choice(std::string_view name, std::string_view value, std::span<const std::string_view> choices);

// A user's text, in quotes and cut short, for an error.
std::string in_quotes(std::string_view text);

// Names the nearest right name, and all of them.
Error unknown_name(std::string_view kind, std::string_view name, std::span<const std::string_view> known);

}  // namespace safegate::admin
