#include "webhooks/settings.h"

#include "config/template.h"
#include "http/url.h"

namespace safegate::webhooks {
namespace {

constexpr std::string_view kInputType = "webhooks", kOutputType = "endpoints";

Result<std::string> parse_public_url(std::string_view text) {
  const Result<http::Url> url = http::parse_url(trim(text));
  if (!url || !url->authorization.empty() || url->target.find('?') != std::string::npos) {
    return Error{
        R"(expected the input's address with no login or query, such as "https://hooks.example.com/in/hooks")"};
  }
  return url->origin->text + url->target.substr(0, url->target.find_last_not_of('/') + 1);
}

std::shared_ptr<const config::ComponentSettings> read_input(const config::Table& table, config::Component& /*input*/) {
  auto settings = std::make_shared<InputSettings>();
  settings->public_url = table["public_url"].parsed<std::string>(parse_public_url).value_or("");
  table.refuse("flow", "each endpoint is a flow of its own; remove it");
  return settings;
}

std::shared_ptr<const config::ComponentSettings> read_output(const config::Table& table, config::Component& output) {
  auto settings = std::make_shared<EndpointOutputSettings>();
  settings->input = output.name.substr(0, output.name.rfind('-'));
  const config::RetrySettings retry = config::read_retry(table["retry"], settings->retry_policy);
  if (!retry.is_constant()) table["retry"].report_error("all endpoints have the same retries; write plain values");
  settings->retry_policy = retry.fallback();
  settings->timeout = table["timeout"].duration(1ms, 24h).value_or(settings->timeout);
  settings->disable_after = table["disable_after"].duration(100ms, 36'500 * 24h).value_or(settings->disable_after);
  return settings;
}

}  // namespace

config::ComponentType input_type() {
  static const config::ComponentType kOutput{.name = kOutputType, .read = read_output};
  return {.role = config::Role::input, .name = kInputType, .read = read_input, .own_output = &kOutput};
}

const InputSettings* settings_of(const config::Component* component) {
  const bool is_ours = component != nullptr && component->role == config::Role::input && component->type == kInputType;
  return is_ours ? static_cast<const InputSettings*>(component->settings.get()) : nullptr;
}

std::string endpoint_output_of(std::string_view input) { return std::string(input).append("-").append(kOutputType); }

bool is_endpoint_output(const config::Component& component) {
  return component.role == config::Role::output && component.type == kOutputType;
}

}  // namespace safegate::webhooks
