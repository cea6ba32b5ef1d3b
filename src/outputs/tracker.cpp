#include "outputs/tracker.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/decisions.h"
#include "message/hl7.h"
#include "message/properties.h"
#include "outputs/outcomes.h"
#include "script/json_fields.h"

namespace safegate::outputs {
namespace {

using config::TrackingScheme;

constexpr size_t kLongestTrackedField = 256;
constexpr std::string_view kControlIdProperty = "rhapsody:MessageControlId";

// The error is a clause.
Result<std::string> tracked_field(const TrackingScheme& scheme, const TrackingScheme::Field& field,
                                  std::string_view text) {
  using Format = TrackingScheme::Format;
  using Found = Result<std::optional<std::string>>;
  const Found found = scheme.format == Format::hl7 ? hl7::get_field(text, field.path)
                      : scheme.format == Format::json
                          ? script::get_json_field(text, field.path)
                          : Found(std::optional<std::string>(field.pattern->capture_in(text)));
  if (!found) return found.error();
  const std::string_view value = *found ? trim(**found) : std::string_view();
  if (value.empty()) return Error{fmt::format("{} gives nothing", field.path)};
  if (value.size() > kLongestTrackedField) {
    return Error{fmt::format("{} gives more than {} bytes", field.path, kLongestTrackedField)};
  }
  return std::string(value);
}

void set_outcome_property(engine::Outcome& outcome, std::string_view name, std::string_view value) {
  set_properties(outcome.properties, {{std::string(name), std::string(value), true}});
}

// What an HL7 acknowledgement says in words, if anything.
std::string remark_in(std::string_view reply) {
  for (const std::string_view path : {"MSA-3", "ERR-8", "ERR-3.2"}) {
    const Result<std::optional<std::string>> text = hl7::get_field(reply, path);
    if (text && *text && !(*text)->empty()) return (*text)->substr(0, kLongestTrackedField);
  }
  return {};
}

}  // namespace

std::optional<std::string> answered_id(const TrackingScheme& scheme, std::string_view reply) {
  Result<std::string> id = tracked_field(scheme, scheme.reply_id, reply);
  return id ? std::optional(std::move(*id)) : std::nullopt;
}

Result<std::string, engine::Outcome> Tracker::claim(std::string_view body) {
  Result<std::string> id = tracked_field(*scheme_, scheme_->id, body);
  if (!id) {
    return engine::Outcome{.kind = Kind::message_error,
                           .cause = Cause::no_control_id,
                           .detail = fmt::format("The message has no control id: {}.", id.error().message)};
  }
  if (const std::lock_guard lock(mutex_); awaited_.insert(*id).second) return std::move(*id);
  engine::Outcome outcome{.kind = Kind::message_error,
                          .cause = Cause::duplicate_control_id,
                          .detail = "Another message with the same control id is still awaiting its reply."};
  set_outcome_property(outcome, kControlIdProperty, *id);
  return outcome;
}

void Tracker::release(const std::string& id, engine::Outcome& outcome) {
  set_outcome_property(outcome, kControlIdProperty, id);
  const std::lock_guard lock(mutex_);
  awaited_.erase(id);
}

void Tracker::judge(std::string_view reply, const Copy& copy, engine::Outcome& outcome) const {
  if (!scheme_->code) return;
  const Result<std::string> read = tracked_field(*scheme_, *scheme_->code, reply);
  const std::string code = read ? *read : std::string();
  const std::string remark = scheme_->format == TrackingScheme::Format::hl7 ? remark_in(reply) : std::string();
  set_outcome_property(outcome, "ResponseCode", code);
  if (!remark.empty()) set_outcome_property(outcome, "ResponseMessage", remark);

  const auto rule = std::ranges::find_if(scheme_->codes, [&](const auto& each) { return each.code.found_in(code); });
  const bool has_rule = rule != scheme_->codes.end();
  const bool sends_again = has_rule && rule->resend_after && engine::resends_used(copy) < resends_;
  if (has_rule && rule->succeeds && !sends_again) return;
  outcome.kind = sends_again ? Kind::connection_error : Kind::message_error;
  outcome.cause = Cause::reply_code;
  if (sends_again) outcome.retry_after = *rule->resend_after;
  outcome.detail = !read ? fmt::format("The reply has no code: {}.", read.error().message)
                         : printable(fmt::format("The receiver answered {}{}.", code,
                                                 remark.empty() ? "" : fmt::format(" ({})", remark)));
  set_outcome_property(outcome, "ResponseBody", reply.substr(0, kBodyExcerpt));
}

}  // namespace safegate::outputs
