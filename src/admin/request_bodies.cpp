#include "admin/request_bodies.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "admin/api_response.h"
#include "admin/masking.h"
#include "admin/query.h"
#include "base/base64.h"
#include "base/log.h"
#include "base/units.h"
#include "engine/flow_name.h"
#include "http/url.h"
#include "state/locker_scope.h"

namespace safegate::admin {
namespace {

using engine::Action;
using ParseStatus = Result<Ok, BadRequest>;

constexpr uint64_t kLargestBody = 64 * kMiB, kLargestProperties = 64 * kKiB, kLongestTarget = 64 * kKiB;
constexpr int kDeepestJson = 8, kMaxJsonParts = 5000;

template <typename... Args>
BadRequest bad(fmt::format_string<Args...> format, Args&&... args) {
  return Error{fmt::format(format, std::forward<Args>(args)...)};
}

const std::string& text_in(const Json& value) { return value.get_ref<const std::string&>(); }

// Returns a list's items, or else the value itself as the only item.
std::span<const Json> items_of(const Json& value) {
  if (value.is_array()) return value.get_ref<const Json::array_t&>();
  return {&value, 1};
}

ParseStatus read_new_body(std::string_view field, const std::string& text, Action& action) {
  if (action.body) return bad("give body or body_base64, not both");
  action.body = field == "body" ? text : decode_base64(text);
  if (!action.body) return bad("body_base64 must be base64, with + and / and with its padding");
  if (action.body->size() > kLargestBody) return bad("{} may have at most {}", field, format_size(kLargestBody));
  return Ok{};
}

bool has_masked_userinfo(std::string_view text) { return text.find(fmt::format("://{}@", kMask)) != text.npos; }

ParseStatus read_new_target(std::string_view text, const net::AddressPolicy& policy, Action& action) {
  if (text.size() > kLongestTarget) return bad("target may have at most {}", format_size(kLongestTarget));
  const Result<http::Url> url = http::parse_url(text);
  if (!url) return bad("target must be an http or https URL, but {}", url.error().message);
  if (has_masked_userinfo(text)) return bad("target has {} for its userinfo: write the real one, or none", kMask);
  // Whose messages the edit is for is not known yet, so it is refused here only if no sender may go there.
  const auto judge_for = [&](const std::string& sender, const net::AddressPolicy& lists) {
    const net::Denial denial = lists.judge_host(url->origin->host, url->origin->port, net::Purpose::target);
    action.target_denials.emplace(sender, denial.value_or(""));
  };
  judge_for("", policy);
  for (const auto& [sender, own] : policy.senders) judge_for(sender, own ? *own : policy);
  if (std::ranges::none_of(action.target_denials, [](const auto& denial) { return denial.second.empty(); }))
    return BadRequest(Error{action.target_denials.at("")}, true);
  action.target = trim(text);
  action.target_origin = url->origin->text;
  return Ok{};
}

ParseStatus read_new_properties(const Json& properties, Action& action) {
  if (!properties.is_object()) return bad("properties must be an object of names and values");
  size_t bytes = 0;
  for (const auto& [name, values] : properties.get_ref<const Json::object_t&>()) {
    if (name.empty()) return bad("a property's name must not be empty");
    if (state::key_of_property(name)) return bad("property {} is read-only: use /api/transientstate", in_quotes(name));
    bytes += name.size();
    if (values.empty()) {
      action.remove_properties.push_back(name);
      continue;
    }
    for (const Json& value : items_of(values)) {
      if (!value.is_string()) return bad("property {} must be text, a list of texts, or null", in_quotes(name));
      const std::string& text = text_in(value);
      if (is_credential(name, text) ? text == kMask : has_masked_userinfo(text)) {
        return bad("property {} has the mask {} in its value: write the real one, or leave it out", in_quotes(name),
                   kMask);
      }
      if ((bytes += name.size() + text.size()) > kLargestProperties) break;
      action.set_properties.push_back({name, text});
    }
  }
  if (bytes > kLargestProperties) return bad("properties may have at most {}", format_size(kLargestProperties));
  return Ok{};
}

ParseStatus read_action_after_edit(std::string_view text, Action& action) {
  constexpr std::string_view kChoices[] = {"reprocess", "resend"};
  const Result<size_t> choice = read_choice("then", text, kChoices);
  if (!choice) return BadRequest(choice.error());
  action.kind = *choice == 0 ? Action::Kind::reprocess : Action::Kind::resend;
  return Ok{};
}

ParseStatus read_field(std::string_view name, const Json& value, const net::AddressPolicy& policy, Action& action) {
  if (name == "properties") return read_new_properties(value, action);
  if (!value.is_string()) return bad("{} must be text", name);
  if (name == "target") return read_new_target(text_in(value), policy, action);
  if (name == "then") return read_action_after_edit(text_in(value), action);
  if (name != "to" && name != "output") return read_new_body(name, text_in(value), action);
  if (name == "output" && trim(text_in(value)).empty()) return bad("output must not be empty");
  (name == "to" ? action.to : action.output) = trim(text_in(value));
  return Ok{};
}

// `fields` begins with those that the caller reads itself.
Result<Action, BadRequest> action_from(Action::Kind kind, const Json& object, std::vector<std::string_view> fields,
                                       const net::AddressPolicy& policy) {
  const auto callers = std::ssize(fields);
  if (kind == Action::Kind::redirect) fields.emplace_back("to");
  if (kind == Action::Kind::edit) fields.insert(fields.end(), {"body", "body_base64", "properties", "target", "then"});
  // A job takes the output from its filter.
  if (callers == 0 && (kind == Action::Kind::resend || kind == Action::Kind::reprocess || kind == Action::Kind::edit))
    fields.emplace_back("output");

  Action action{.kind = kind};
  for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
    const auto field = std::ranges::find(fields, name);
    if (field == fields.end()) return BadRequest(unknown_name("field", name, fields));
    if (field - fields.begin() < callers) continue;
    if (const ParseStatus read = read_field(name, value, policy, action); !read) return read.error();
  }
  if (kind == Action::Kind::redirect && action.to.empty()) return bad("redirect needs to, the name of an output");
  if (kind == Action::Kind::edit && !action.edits()) {
    return bad("edit needs at least one of body, body_base64, properties and target");
  }
  return action;
}

Result<engine::SearchFilter> filter_from(const Json& object) {
  if (!object.is_object()) return Error{R"(filter must be an object such as {"queue": "error"})"};
  Parameters written;
  for (const auto& [name, values] : object.get_ref<const Json::object_t&>()) {
    const auto is_scalar = [](const Json& value) { return value.is_string() || value.is_number(); };
    if (items_of(values).empty() || !std::ranges::all_of(items_of(values), is_scalar)) {
      return Error{fmt::format("the filter's {} must be text, as in a search", in_quotes(name))};
    }
    for (const Json& value : items_of(values)) {
      written.emplace_back(name, value.is_string() ? text_in(value) : value.dump());
    }
  }
  const Result<Parameters> parameters = check_parameters(std::move(written), filter_parameters());
  if (!parameters) return parameters.error();
  Result<SearchRequest> search = read_search(*parameters);
  if (!search) return search.error();
  return std::move(search->filter);
}

// Reads the fields that a job's spec has and an action on one message does not.
ParseStatus read_job_fields(const Json& object, JobSpec& spec) {
  Action& action = spec.action;
  const Json delayed = object.value("delayed", Json(false)), as_of = object.value("as_of", Json());
  if (!delayed.is_boolean()) return bad("delayed must be true or false");
  if (delayed == true && action.kind != Action::Kind::retry_now) return bad("delayed is only for retry-now");
  action.keeps_delays = action.kind == Action::Kind::retry_now && delayed == false;
  if (!as_of.is_null() && !(action.as_of = parse_time(as_of.is_string() ? text_in(as_of) : as_of.dump()))) {
    return bad("as_of must be the as_of of a preview: an RFC 3339 time such as 2026-01-31T09:30:00.250Z");
  }
  const Json cursor = object.value("cursor", Json());
  if (!cursor.is_null() && (!cursor.is_string() || !action.as_of)) {
    return bad("cursor must be the `next` of a preview, given with that preview's as_of");
  }
  if (cursor.is_string()) spec.cursor = text_in(cursor);
  action.output = spec.filter.output.value_or("");
  action.destination = spec.filter.destination.value_or("");
  return Ok{};
}

}  // namespace

Result<Json, BadRequest> read_object(std::string_view text) {
  if (trim(text).empty()) return Json::object();
  int parts = 0;
  std::vector<std::set<std::string>> names;
  // The parser can be stopped only by throwing, and by itself it keeps the last value of a repeated name.
  const auto check = [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > kDeepestJson || ++parts > kMaxJsonParts) throw std::length_error("JSON");
    if (event == Json::parse_event_t::object_start) names.emplace_back();
    if (event == Json::parse_event_t::object_end) names.pop_back();
    if (event == Json::parse_event_t::key && !names.back().insert(parsed.get<std::string>()).second)
      throw std::invalid_argument(in_quotes(parsed.get<std::string>()));
    return true;
  };
  try {
    Json object = Json::parse(text, check);
    if (object.is_object()) return object;
    return bad("the request's body must be a JSON object");
  } catch (const Json::parse_error& error) {
    return bad("the request's body is not valid JSON, at byte {}", error.byte);
  } catch (const Json::out_of_range&) {
    return bad("the request's body has a number that is too large");
  } catch (const std::invalid_argument& repeated) {
    return bad("the request's body has {} twice in one object", repeated.what());
  } catch (const std::length_error&) {
    return bad("the request's body may have at most {} names and values, {} deep", kMaxJsonParts, kDeepestJson);
  }
}

std::span<const std::string_view> action_names() {
  static constexpr std::string_view kNames[] = {"reprocess", "reinject", "redirect", "edit",
                                                "retry-now", "cancel",   "delete",   "resend"};
  return kNames;
}

std::string_view action_name(Action::Kind kind) { return action_names()[static_cast<size_t>(kind)]; }

std::string_view name_of_action(const Action& action) {
  return action_name(action.edits() ? Action::Kind::edit : action.kind);
}

Result<Action, BadRequest> read_action(Action::Kind kind, std::string_view body, const net::AddressPolicy& policy) {
  const auto object = read_object(body);
  if (!object) return object.error();
  return action_from(kind, *object, {}, policy);
}

Result<JobSpec, BadRequest> read_job_spec(std::string_view body, const net::AddressPolicy& policy) {
  const auto object = read_object(body);
  if (!object) return object.error();
  const Json name = object->value("action", Json());
  const Result<size_t> kind = read_choice("action", name.is_string() ? text_in(name) : "", action_names());
  if (!kind) return BadRequest(kind.error());
  auto action = action_from(static_cast<Action::Kind>(*kind), *object,
                            {"action", "filter", "all", "as_of", "cursor", "delayed"}, policy);
  if (!action) return action.error();

  const Json written = object->value("filter", Json::object());
  Result<engine::SearchFilter> filter = filter_from(written);
  if (!filter) return BadRequest(filter.error());
  if (written.empty() && object->value("all", Json()) != true) {
    return bad(R"(a job needs a filter such as {{"queue": "error"}}, or "all": true to act on every message)");
  }
  JobSpec spec{std::move(*action), std::move(*filter), written.dump()};
  if (const ParseStatus read = read_job_fields(*object, spec); !read) return read.error();
  return spec;
}

Result<std::string> read_destination_body(std::string_view body) {
  const Result<Json, BadRequest> spec = read_object(body);
  if (!spec) return Error{spec.error().message};
  const auto origin = spec->find("destination");
  if (origin != spec->end() && origin->is_string() && spec->size() == 1) return read_origin(text_in(*origin));
  return Error{R"(the request's body must be as {"destination": "https://api.example.com"})"};
}

Result<Owner> read_flow_body(std::string_view body) {
  constexpr std::string_view kFields[] = {"sender", "flow"};
  const Result<Json, BadRequest> object = read_object(body);
  if (!object) return Error{object.error().message};
  Owner owner;
  for (const auto& [name, value] : object->get_ref<const Json::object_t&>()) {
    if (std::ranges::count(kFields, name) == 0) return unknown_name("field", name, kFields);
    if (value.is_null()) continue;
    // A flow is often named after a customer's number.
    if (!value.is_string() && !value.is_number_integer()) return Error{name + " must be text"};
    (name == "flow" ? owner.flow : owner.sender) = value.is_string() ? std::string(trim(text_in(value))) : value.dump();
  }
  if (owner.flow.empty()) return Error{R"(flow is missing; write the body as {"sender": "billing", "flow": "cust-7"})"};
  if (!engine::is_flow_name(owner.flow)) {
    return Error{fmt::format("flow may have at most {} bytes, and no control character", kLongestFlowName)};
  }
  if (owner.sender.find(' ') != std::string::npos) return Error{"sender must be a sender's name, which has no space"};
  return owner;
}

}  // namespace safegate::admin
