#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "admin/application.h"
#include "webhooks/catalog.h"

// Reads a webhooks input's applications for the admin API, without their secrets. Any thread but a shard's may call.
namespace safegate::app {

std::vector<admin::WebhookApplication> list_webhook_applications(const webhooks::Catalog& catalog,
                                                                 std::string_view input, std::string_view after,
                                                                 size_t limit);
std::optional<admin::WebhookApplication> find_webhook_application(const webhooks::Catalog& catalog,
                                                                  std::string_view input, std::string_view id_or_uid);

}  // namespace safegate::app
