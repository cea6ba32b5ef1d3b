#include "app/webhook_applications.h"

namespace safegate::app {
namespace {

admin::WebhookApplication without_secrets(std::string_view input, const webhooks::Application& application) {
  admin::WebhookApplication shown{.input = std::string(input),
                                  .id = application.id,
                                  .uid = application.uid,
                                  .name = application.name,
                                  .created = application.created};
  for (const webhooks::Endpoint& endpoint : application.endpoints) {
    shown.endpoints.push_back({.id = endpoint.id,
                               .uid = endpoint.uid,
                               .url = endpoint.url,
                               .description = endpoint.description,
                               .event_types = endpoint.event_types,
                               .channels = endpoint.channels,
                               .rate = endpoint.rate != 0 ? endpoint.rate : application.rate,
                               .disabled = endpoint.disabled,
                               .disabled_reason = endpoint.disabled_reason,
                               .created = endpoint.created});
    for (const auto& header : endpoint.headers) shown.endpoints.back().header_names.push_back(header.first);
  }
  return shown;
}

}  // namespace

std::vector<admin::WebhookApplication> list_webhook_applications(const webhooks::Catalog& catalog,
                                                                 std::string_view input, std::string_view after,
                                                                 size_t limit) {
  std::vector<admin::WebhookApplication> shown;
  for (const auto& each : catalog.list_applications(input, {.after = std::string(after), .limit = limit}))
    shown.push_back(without_secrets(input, each));
  return shown;
}

std::optional<admin::WebhookApplication> find_webhook_application(const webhooks::Catalog& catalog,
                                                                  std::string_view input, std::string_view id_or_uid) {
  const webhooks::Stored<webhooks::Application> stored = catalog.read_application(input, id_or_uid);
  if (!stored.exists()) return std::nullopt;
  return without_secrets(input, stored.value);
}

}  // namespace safegate::app
