#include "app/webhook_inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "app/shared_settings.h"
#include "webhooks/settings.h"

namespace safegate::app {

void check_webhook_inputs(const config::Table& section, Configuration& configuration) {
  for (const auto& entry : section.entries()) {
    const std::string& name = entry.first;
    if (webhooks::settings_of(configuration.graph->find(name)) == nullptr) continue;
    const config::Value& value = entry.second;
    net::AddressPolicy policy = read_targets(value.table()["targets"].table());
    if (!policy.allow) policy.allow = {*net::AddressRule::parse("public")};
    std::ranges::copy(configuration.policy.deny, std::back_inserter(policy.deny));
    policy.source = net::AddressPolicy::Source::input;
    configuration.policy.inputs[name] = std::make_shared<const net::AddressPolicy>(std::move(policy));

    const auto may_use_it = [&](const auto& sender) { return sender.second->inputs.contains(name); };
    if (configuration.ingress.tokens.empty() && std::ranges::none_of(configuration.ingress.senders, may_use_it)) {
      value.report_error(fmt::format(
          R"(its API gives out customers' secrets, so it always needs a token; add a [sender] with inputs = ["{}"])",
          name));
    }
  }
}

}  // namespace safegate::app
