#include "webhooks/api/fields.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "http/url.h"

namespace safegate::webhooks {
namespace {

constexpr size_t kLongestPlainName = 256, kLargestLabels = 4 * kKiB;
constexpr const char* kPlainNameForm = "Expected 1 to 256 letters, digits and - _ . : characters.";
constexpr const char* kTimeForm = "Expected a time such as 2026-01-31T09:30:00Z.";

std::string number_form(uint64_t least, uint64_t most) {
  return fmt::format("Expected a whole number from {} to {}.", least, most);
}

}  // namespace

// A name of only dots is refused, since an HTTP client would normalise it out of a URL's path.
bool is_plain_name(std::string_view text) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == ':';
  };
  return text.size() <= kLongestPlainName && std::ranges::all_of(text, is_allowed) &&
         text.find_first_not_of('.') != text.npos;
}

Fields::Fields(std::string_view body, bool is_patch)
    : object_(std::make_shared<const Json>(trim(body).empty() ? Json::object() : Json::parse(body, nullptr, false))),
      is_patch_(is_patch) {
  // The library takes a zero byte for the end of the text.
  if (!object_->is_object() || body.find('\0') != body.npos) {
    throw ApiError::invalid(location_, "Expected a JSON object, in UTF-8.");
  }
}

const Json* Fields::find(std::string_view name) const {
  const auto found = object_->find(name);
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

ApiError Fields::invalid(std::string_view name, const std::string& detail) const {
  return ApiError::invalid(fmt::format("{}/{}", location_, name), detail);
}

const Fields& Fields::with(std::string_view name) const {
  if (!has(name)) throw invalid(name, "The field is required.");
  return *this;
}

std::string Fields::text(std::string_view name, size_t longest) const {
  const Json* value = find(name);
  if (value == nullptr) return {};
  if (!value->is_string()) throw invalid(name, "Expected a string.");
  const auto& text = value->get_ref<const std::string&>();
  if (text.size() > longest) throw invalid(name, fmt::format("Expected at most {} bytes.", longest));
  return text;
}

std::string Fields::plain_name(std::string_view name) const {
  std::string value = text(name, kLongestPlainName);
  if (has(name) && !is_plain_name(value)) throw invalid(name, kPlainNameForm);
  return value;
}

std::string Fields::uid(std::string_view name, std::string_view id_prefix) const {
  std::string value = plain_name(name);
  if (value.starts_with(id_prefix)) throw invalid(name, fmt::format("Only ids begin with {}.", id_prefix));
  return value;
}

std::vector<std::string> Fields::texts(std::string_view name, size_t most) const {
  const Json* value = find(name);
  if (value == nullptr) return {};
  if (!value->is_array() || value->size() > most ||
      !std::all_of(value->begin(), value->end(), [](const Json& each) { return each.is_string(); })) {
    throw invalid(name, fmt::format("Expected a list of at most {} strings.", most));
  }
  return value->get<std::vector<std::string>>();
}

std::vector<std::string> Fields::plain_names(std::string_view name, size_t most) const {
  std::vector<std::string> names = texts(name, most);
  if (!std::ranges::all_of(names, is_plain_name)) throw invalid(name, kPlainNameForm);
  return names;
}

bool Fields::flag(std::string_view name) const {
  const Json* value = find(name);
  if (value != nullptr && !value->is_boolean()) throw invalid(name, "Expected true or false.");
  return value != nullptr && value->get<bool>();
}

std::optional<uint64_t> Fields::number(std::string_view name, uint64_t least, uint64_t most) const {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number_unsigned() || value->get<uint64_t>() < least || value->get<uint64_t>() > most) {
    throw invalid(name, number_form(least, most));
  }
  return value->get<uint64_t>();
}

std::optional<WallTime> Fields::time(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const std::optional<WallTime> value = parse_time(text(name, kLongestPlainName));
  if (!value) throw invalid(name, kTimeForm);
  return value;
}

Labels Fields::labels(std::string_view name) const {
  const Json* value = find(name);
  if (value == nullptr) return {};
  if (!value->is_object() ||
      !std::all_of(value->begin(), value->end(), [](const Json& each) { return each.is_string(); })) {
    throw invalid(name, "Expected an object whose values are strings.");
  }
  if (text_of(*value).size() > kLargestLabels)
    throw invalid(name, fmt::format("Expected at most {} bytes.", kLargestLabels));
  return value->get<Labels>();
}

std::optional<Fields> Fields::object(std::string_view name) const {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_object()) throw invalid(name, "Expected an object.");
  Fields inner = *this;
  inner.object_ = std::shared_ptr<const Json>(object_, value);
  inner.location_.append("/").append(name);
  return inner;
}

void Fields::read_rate(uint64_t& rate) const {
  if (sets("throttleRate") || sets("rateLimit"))
    rate = number(has("throttleRate") ? "throttleRate" : "rateLimit", 1, 65'535).value_or(0);
}

Query::Query(std::string_view target) : parameters_(http::split_query(http::query_of(target))) {}

ApiError Query::invalid(std::string_view name, const std::string& detail) {
  return ApiError::invalid(fmt::format("query/{}", name), detail);
}

std::string Query::text(std::string_view name) const {
  const auto found = std::ranges::find_if(parameters_, [&](const auto& each) { return each.first == name; });
  return found == parameters_.end() ? std::string() : found->second;
}

std::vector<std::string> Query::list(std::string_view name) const {
  std::vector<std::string> items;
  for (const auto& [given, value] : parameters_) {
    if (given != name && !given.starts_with(fmt::format("{}[", name))) continue;
    for (size_t from = 0; from < value.size();)
      from += items.emplace_back(value.substr(from, value.find(',', from) - from)).size() + 1;
  }
  return items;
}

bool Query::flag(std::string_view name, bool usual) const {
  const std::string value = to_lower(text(name));
  if (!value.empty() && value != "true" && value != "false") throw invalid(name, "Expected true or false.");
  return value.empty() ? usual : value == "true";
}

std::optional<uint64_t> Query::number(std::string_view name, uint64_t least, uint64_t most) const {
  if (text(name).empty()) return std::nullopt;
  const std::optional<uint64_t> value = parse_unsigned(text(name));
  if (!value || *value < least || *value > most) throw invalid(name, number_form(least, most));
  return value;
}

std::optional<WallTime> Query::time(std::string_view name) const {
  std::string value = text(name);
  if (value.empty()) return std::nullopt;
  // The + of an offset arrives as a space unless it was encoded.
  if (value.size() > 6 && value[value.size() - 6] == ' ') value[value.size() - 6] = '+';
  const std::optional<WallTime> time = parse_time(value);
  if (!time) throw invalid(name, kTimeForm);
  return time;
}

bool Query::is_descending(bool usual) const {
  const std::string order = to_lower(text("order"));
  if (!order.empty() && order != "ascending" && order != "descending")
    throw invalid("order", "Expected ascending or descending.");
  return order.empty() ? usual : order == "descending";
}

}  // namespace safegate::webhooks
