#include <fmt/core.h>

#include "base/json_fields.h"
#include "base/units.h"
#include "webhooks/api/calls.h"
#include "webhooks/service.h"

namespace safegate::webhooks {
namespace {

constexpr size_t kLongestTypeDescription = 16 * kKiB, kLargestSchemas = 256 * kKiB, kLongestGroup = 256,
                 kMostFeatureFlags = 50;

std::string event_type_json(const EventDefinition& type, bool with_schemas = true) {
  return joined(text_of({{"name", type.name},
                         {"description", type.description},
                         {"groupName", or_null(type.group)},
                         {"featureFlags", or_null(type.feature_flags)},
                         {"featureFlag", type.feature_flags.empty() ? Json() : Json(type.feature_flags.front())},
                         {"archived", type.archived},
                         {"deprecated", type.deprecated},
                         {"createdAt", format_rfc3339(type.created)},
                         {"updatedAt", format_rfc3339(type.updated)}}),
                fmt::format(R"({{"schemas":{}}})", with_schemas && !type.schemas.empty() ? type.schemas : "null"));
}

void read_event_type_fields(const Call& call, const Fields& body, Stored<EventDefinition>& stored) {
  EventDefinition& type = stored.value;
  if (body.sets("description")) type.description = body.text("description", kLongestTypeDescription);
  if (body.sets("groupName")) type.group = body.text("groupName", kLongestGroup);
  if (body.sets("archived")) type.archived = body.flag("archived");
  if (body.sets("deprecated")) type.deprecated = body.flag("deprecated");
  if (body.sets("featureFlags") || body.sets("featureFlag")) {
    type.feature_flags = body.plain_names("featureFlags", kMostFeatureFlags);
    if (type.feature_flags.empty() && body.has("featureFlag")) type.feature_flags = {body.plain_name("featureFlag")};
  }
  if (body.sets("schemas")) {
    type.schemas = body.object("schemas") ? peek_json_value(call.request.body, {"schemas"}) : "";
    // Of a repeated name, the check above sees the last and the text is the first's.
    if (!type.schemas.empty() && !type.schemas.starts_with('{')) throw body.invalid("schemas", "Expected an object.");
    if (type.schemas.size() > kLargestSchemas)
      throw body.invalid("schemas", fmt::format("Expected at most {} bytes.", kLargestSchemas));
  }
  type.updated = wall_now();
  if (!stored.exists()) type.created = type.updated;
}

Stored<EventDefinition> read_named_event_type(const Call& call, bool may_be_new = false) {
  Stored<EventDefinition> stored = call.service.catalog().read_event_type(call.input.name, call.argument(0));
  if (!stored.exists() && !(may_be_new && is_plain_name(call.argument(0))))
    throw ApiError::not_found("event type (event_type_name)");
  stored.value.name = call.argument(0);
  return stored;
}

}  // namespace

// A type with a feature flag is not yet for all customers, so the portal leaves it out.
Reply list_event_types(const Call& call) {
  const Query query(call.request.target);
  const bool with_archived = query.flag("include_archived", false) && !call.portal;
  const bool with_schemas = query.flag("with_content", false);
  std::vector<std::string> items;
  for (PageRequest page{query.text("iterator"), query.is_descending(false), query.limit() + 1};;) {
    const std::vector<EventDefinition> types = call.service.catalog().list_event_types(call.input.name, page);
    for (const EventDefinition& type : types) {
      if ((with_archived || !type.archived) && (!call.portal || type.feature_flags.empty())) {
        if (items.size() == query.limit()) return {200, page_json(items, page.after, false)};
        items.push_back(event_type_json(type, with_schemas));
      }
      page.after = type.name;
    }
    if (types.size() < page.limit) return {200, page_json(items, page.after, true)};
  }
}

Reply create_event_type(const Call& call) {
  const Fields body(call.request.body);
  const std::string name = body.with("name").plain_name("name");
  const uint64_t key = call.idempotency_key();
  for (;;) {
    Stored<EventDefinition> stored = call.service.catalog().read_event_type(call.input.name, name);
    if (repeats(key, stored.value.creation_key, stored.value.updated)) return {201, event_type_json(stored.value)};
    if (stored.exists() && !stored.value.archived) throw ApiError(409, "An event type has this name already.");
    stored.value.name = name;
    stored.value.creation_key = key;
    read_event_type_fields(call, body, stored);
    if (call.service.catalog().write(call.input.name, stored)) return {201, event_type_json(stored.value)};
  }
}

Reply get_event_type(const Call& call) { return {200, event_type_json(read_named_event_type(call).value)}; }

Reply update_event_type(const Call& call) {
  const Fields body(call.request.body, call.request.method == "PATCH");
  for (;;) {
    Stored<EventDefinition> stored = read_named_event_type(call, call.request.method == "PUT");
    read_event_type_fields(call, body, stored);
    if (call.service.catalog().write(call.input.name, stored))
      return {stored.exists() ? 200 : 201, event_type_json(stored.value)};
  }
}

Reply delete_event_type(const Call& call) {
  Catalog& catalog = call.service.catalog();
  const bool expunges = Query(call.request.target).flag("expunge", false);
  for (;;) {
    Stored<EventDefinition> stored = read_named_event_type(call);
    stored.value.archived = true;
    stored.value.updated = wall_now();
    stored.value.creation_key = 0;
    if (expunges ? catalog.erase(stored.document) : catalog.write(call.input.name, stored)) return {204};
  }
}

}  // namespace safegate::webhooks
