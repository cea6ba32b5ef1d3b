#include "webhooks/api/calls.h"
#include "webhooks/ids.h"
#include "webhooks/service.h"

namespace safegate::webhooks {
namespace {

constexpr size_t kLongestApplicationName = 256;
constexpr Duration kApplicationScanTime = 1s;

std::string application_json(const Application& application) {
  return text_of({{"id", application.id},
                  {"uid", or_null(application.uid)},
                  {"name", application.name},
                  {"metadata", application.metadata},
                  {"throttleRate", or_null(application.rate)},
                  {"rateLimit", or_null(application.rate)},
                  {"createdAt", format_rfc3339(application.created)},
                  {"updatedAt", format_rfc3339(application.updated)}});
}

void read_application_fields(const Fields& body, Application& application) {
  if (body.sets("name")) application.name = body.with("name").text("name", kLongestApplicationName);
  if (application.name.empty()) throw body.invalid("name", "Expected a name.");
  if (body.sets("uid")) application.uid = body.uid("uid", kApplicationPrefix);
  if (body.sets("metadata")) application.metadata = body.labels("metadata");
  body.read_rate(application.rate);
  for (Endpoint& endpoint : application.endpoints) endpoint.has_had_rate |= application.rate != 0;
  application.updated = wall_now();
}

Stored<Application> new_application(const Fields& body) {
  Stored<Application> application{{.id = new_id(kApplicationPrefix), .portal_key = random_bytes(32)}};
  read_application_fields(body, application.value);
  application.value.created = application.value.updated;
  return application;
}

ApiError uid_is_taken() { return {409, "Another application has this uid."}; }

// Makes the application that the path names by a uid, unless another call just has. Returns whether this one did.
bool create_at_path(const Call& call, const Fields& body) {
  const std::string& uid = call.argument(0);
  if (uid.starts_with(kApplicationPrefix) || !is_plain_name(uid)) throw ApiError::not_found("application (app_id)");
  Stored<Application> application = new_application(body);
  if (!application.value.uid.empty() && application.value.uid != uid) {
    throw body.invalid("uid", "A new application's uid must be the one in the path.");
  }
  application.value.uid = uid;
  return call.service.catalog().write(call.input.name, application);
}

}  // namespace

Reply list_applications(const Call& call) {
  const Query query(call.request.target);
  const bool needs_endpoints = query.flag("exclude_apps_with_no_endpoints", false);
  const bool needs_enabled = query.flag("exclude_apps_with_disabled_endpoints", false);
  const auto is_wanted = [&](const Application& each) {
    return each.endpoints.empty() ? !needs_endpoints
                                  : !needs_enabled || !std::ranges::all_of(each.endpoints, &Endpoint::disabled);
  };
  std::vector<std::string> items;
  PageRequest page{query.text("iterator"), query.is_descending(false), query.limit() + 1};
  for (const Instant until = now() + kApplicationScanTime; now() < until;) {
    const std::vector<Application> applications = call.service.catalog().list_applications(call.input.name, page);
    for (const Application& application : applications) {
      if (is_wanted(application) && items.size() == query.limit()) return {200, page_json(items, page.after, false)};
      if (is_wanted(application)) items.push_back(application_json(application));
      page.after = application.id;
    }
    if (applications.size() < page.limit) return {200, page_json(items, page.after, true)};
  }
  return {200, page_json(items, page.after, false)};
}

Reply create_application(const Call& call) {
  Catalog& catalog = call.service.catalog();
  Stored<Application> application = new_application(Fields(call.request.body));
  const uint64_t key = call.idempotency_key();
  const bool may_exist = Query(call.request.target).flag("get_if_exists", false);
  for (;;) {
    const Stored<Application> earlier = catalog.read_application_created_with(call.input.name, key);
    if (repeats(key, earlier.value.creation_key, earlier.value.created)) return {201, application_json(earlier.value)};
    application.value.creation_key = earlier.exists() ? 0 : key;
    if (const auto same =
            application.value.uid.empty() ? nullptr : catalog.load(call.input.name, application.value.uid)) {
      if (!may_exist && !repeats(key, same->creation_key, same->created)) throw uid_is_taken();
      return {200, application_json(*same)};
    }
    if (catalog.write(call.input.name, application)) return {201, application_json(application.value)};
  }
}

Reply get_application(const Call& call) { return {200, application_json(*call.application())}; }

Reply update_application(const Call& call) {
  Catalog& catalog = call.service.catalog();
  const Fields body(call.request.body, call.request.method == "PATCH");
  if (call.request.method == "PUT" && !catalog.load(call.input.name, call.argument(0)) && create_at_path(call, body)) {
    return {201, application_json(*call.application())};
  }
  const Application changed = call.change_application([&](Application& application) {
    const bool is_named_by_uid = application.uid == call.argument(0);
    read_application_fields(body, application);
    if (is_named_by_uid && call.request.method == "PUT" && application.uid.empty()) application.uid = call.argument(0);
    if (application.uid.empty()) return;
    const Stored<Application> holder = catalog.read_application(call.input.name, application.uid);
    if (holder.exists() && holder.value.id != application.id) throw uid_is_taken();
  });
  return {200, application_json(changed)};
}

Reply delete_application(const Call& call) {
  const std::optional<std::string> id = call.service.catalog().erase_application(call.input.name, call.argument(0));
  if (!id) throw ApiError::not_found("application (app_id)");
  call.service.tasks().cancel_for_deleted(call.input.name, *id, call.user());
  return {204};
}

ApplicationCache::Shared find_or_create_application(const Call& call, const Fields& body) {
  if (auto found = call.service.catalog().load(call.input.name, call.argument(0))) return found;
  if (const std::optional<Fields> described = body.object("application")) create_at_path(call, *described);
  return call.application();
}

}  // namespace safegate::webhooks
