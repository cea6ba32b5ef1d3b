#include "webhooks/api/call.h"

#include <fmt/format.h>

#include "base/json_fields.h"
#include "http/headers.h"
#include "http/url.h"
#include "webhooks/api_error.h"
#include "webhooks/ids.h"
#include "webhooks/service.h"

namespace safegate::webhooks {

std::string Call::user() const { return portal ? "the portal" : sender ? "the sender " + sender->name : "a sender"; }

std::string Call::shown_url(const std::string& url) const {
  return portal && (portal->capabilities & kManageEndpoint) == 0 ? http::mask_userinfo(url) : url;
}

uint64_t Call::idempotency_key() const {
  return digest_of_key(http::find_header(request.headers, "Idempotency-Key").value_or(""));
}

ApplicationCache::Shared Call::application() const {
  ApplicationCache::Shared found = service.catalog().load(input.name, argument(0));
  if (!found) throw ApiError::not_found("application (app_id)");
  return found;
}

Application Call::change_application(const std::function<void(Application&)>& change) const {
  Catalog& catalog = service.catalog();
  for (;;) {
    Stored<Application> stored = catalog.read_application(input.name, argument(0));
    if (!stored.exists()) throw ApiError::not_found("application (app_id)");
    change(stored.value);
    if (catalog.write(input.name, stored)) return std::move(stored.value);
  }
}

const Endpoint& Call::endpoint_of(const Application& application, size_t index) const {
  const Endpoint* endpoint = application.find_endpoint(argument(index));
  if (endpoint == nullptr) throw ApiError::not_found("endpoint (endpoint_id)");
  return *endpoint;
}

Endpoint& Call::endpoint_of(Application& application) const {
  return const_cast<Endpoint&>(endpoint_of(application, 1));
}

std::string page_json(const std::vector<std::string>& items, const std::string& next, bool is_last) {
  return fmt::format(R"({{"data":[{}],"iterator":{},"prevIterator":null,"done":{}}})", fmt::join(items, ","),
                     next.empty() ? "null" : json_string(next), is_last);
}

}  // namespace safegate::webhooks
