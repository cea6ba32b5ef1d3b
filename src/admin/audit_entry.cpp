#include "admin/audit_entry.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "admin/masking.h"
#include "admin/query.h"
#include "admin/request_bodies.h"
#include "admin/routes.h"
#include "admin/schemas.h"
#include "http/url.h"

namespace safegate::admin {
namespace {

constexpr size_t kLongestAuditedText = 256, kMaxAuditedItems = 32;

// The parameters and fields whose values are recorded. Any other value may be, or quote, a body or a secret.
constexpr std::string_view kAuditedValues[] = {"action",   "all",     "application", "as_of", "cause",    "delayed",
                                               "expiry",   "flow",    "input",       "key",   "lockerid", "name",
                                               "original", "outcome", "output",      "queue", "sender",   "since",
                                               "state",    "status",  "then",        "to",    "trace",    "until"};

std::string audited_text(std::string_view text) {
  return std::string(excerpt_of(mask_userinfo(text), kLongestAuditedText));
}

Json audited_scalar(std::string_view name, const Json& value) {
  const bool is_shown = std::ranges::count(kAuditedValues, name) > 0;
  if (!value.is_string()) return is_shown && !value.is_structured() ? value : Json(kMask);
  const auto& text = value.get_ref<const std::string&>();
  if (is_shown) return audited_text(text);
  if (const size_t equals = text.find('='); name == "property" && equals != text.npos) {
    return fmt::format("{}={}", audited_text(text.substr(0, equals)), kMask);
  }
  if (name == "destination" || name == "origin" || name == "target") {
    if (const Result<http::Url> url = http::parse_url(text)) return audited_text(url->origin->text);
  }
  return kMask;
}

// Adds a parameter or field to an entry's filter or arguments.
void add_audited(Json& object, std::string_view written_name, const Json& value) {
  const std::string name = to_lower(trim(written_name));
  if (name == "cursor" || name == "limit" || object.size() == kMaxAuditedItems) return;
  Json& audited = object[audited_text(trim(written_name))];
  if (name != "property" && name != "properties") {
    audited = audited_scalar(name, value.is_array() && value.size() == 1 ? value.front() : value);
    return;
  }
  for (const auto& item : value.items()) {
    if (audited.size() == kMaxAuditedItems) break;
    audited.push_back(value.is_object() ? Json(audited_text(item.key())) : audited_scalar(name, item.value()));
  }
}

Json audited_filter(const Json& written) {
  Json filter = Json::object();
  if (!written.is_object()) return filter;
  for (const auto& item : written.items()) {
    const auto is_it = [&](const ParameterInfo& known) { return equal_ignoring_case(known.name, trim(item.key())); };
    if (std::ranges::any_of(filter_parameters(), is_it)) add_audited(filter, item.key(), item.value());
  }
  return filter;
}

Json blank_entry(std::string_view action) {
  return {{"call", nullptr},   {"user", nullptr},      {"address", nullptr},          {"action", action},
          {"filter", nullptr}, {"ids", Json::array()}, {"arguments", Json::object()}, {"job", nullptr},
          {"status", nullptr}};
}

std::string call_id(uint64_t number) { return fmt::format("{:016x}", number); }

void add_path_argument(Json& entry, const ApiRoute& route, const std::string& argument) {
  const size_t open = route.path.find('{');
  if (open == route.path.npos) return;
  if (route.path.starts_with("/api/messages/")) {
    if (MessageId::parse(argument)) entry["ids"].push_back(audited_text(to_lower(argument)));
  } else if (route.path.starts_with("/api/jobs/")) {
    entry["job"] = audited_text(to_lower(argument));
  } else {
    add_audited(entry["arguments"], route.path.substr(open + 1, route.path.find('}') - open - 1), argument);
  }
}

void add_parameters(Json& entry, const ApiRoute& route, const Parameters& parameters) {
  Json& audited = entry[route.shape == ResponseShape::list ? "filter" : "arguments"];
  if (audited.is_null()) audited = Json::object();
  for (const auto& [name, value] : parameters) add_audited(audited, name, value);
}

// The body has yet to be checked, and may be a message's that was posted without its wrapper.
void add_body_fields(Json& entry, const ApiRoute& route, std::string_view body) {
  static const Json kSchemas = Json::parse(schemas_text());
  const Json& known = kSchemas.at(std::string(route.request)).at("properties");
  const Result<Json, BadRequest> object = read_object(body);
  if (!object) return;
  for (const auto& field : object->items()) {
    const auto is_it = [&](const auto& each) { return equal_ignoring_case(each.first, trim(field.key())); };
    if (std::ranges::none_of(known.get_ref<const Json::object_t&>(), is_it)) continue;
    if (field.key() == "filter") {
      entry["filter"] = audited_filter(field.value());
    } else {
      add_audited(entry["arguments"], field.key(), field.value());
    }
  }
}

}  // namespace

Json call_entry(const ApiRoute* route, const ApiRequest& request) {
  Json entry = blank_entry(route != nullptr ? route->name : "unknown");
  entry["call"] = call_id(request.number);
  entry["address"] = request.peer.text();
  if (request.user) entry["user"] = request.user->name;
  if (route == nullptr) return entry;
  if (!request.user) {
    // A caller without a token gets no text of their own into the file.
    const std::optional<MessageId> id = MessageId::parse(request.path_argument);
    if (id) entry["ids"].push_back(id->text());
    return entry;
  }
  add_path_argument(entry, *route, request.path_argument);
  add_parameters(entry, *route, request.parameters);
  if (!route->request.empty()) add_body_fields(entry, *route, request.body);
  if (route->handle == start_job) entry["job"] = job_id(request.number);
  return entry;
}

void add_outcome(Json& entry, const ApiResponse& response) {
  entry["status"] = response.status;
  for (const MessageId& id : response.listed) entry["ids"].push_back(id.text());
}

Json job_entry(const JobProgress& job, const std::vector<std::string>& ids) {
  Json entry = blank_entry("runJob");
  entry["call"] = call_id(job.number);
  entry["user"] = job.user;
  entry["filter"] = audited_filter(Json::parse(job.filter));
  entry["ids"] = ids;
  entry["arguments"]["action"] = job.action;
  entry["job"] = job_id(job.number);
  return entry;
}

Json omission_entry(uint64_t count) {
  Json entry = blank_entry("omitted");
  entry["count"] = count;
  return entry;
}

}  // namespace safegate::admin
