#include "app/sender_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "app/shared_settings.h"
#include "base/rate.h"
#include "engine/output.h"
#include "inputs/http_input.h"
#include "inputs/safe_headers.h"

namespace safegate::app {
namespace {

using config::Component;
using config::Table;
using config::Value;

// `owners` says who has each token that has been read so far.
std::vector<std::string> read_sender_tokens(const Value& value, const std::string& sender,
                                            TextMap<std::string>& owners) {
  if (value.present() && value.list().empty()) value.report_error("the sender could not be let in; add a token");
  std::vector<std::string> tokens;
  for (const Value& element : value.list()) {
    std::optional<std::string> token = read_token(element);
    if (!token) continue;
    // One sender may list a token twice, as it does when both variables of a rotation hold the new one.
    const std::string self = "sender." + sender;
    if (const std::string& owner = owners.try_emplace(*token, self).first->second; owner != self) {
      element.report_error(
          fmt::format("{} has this token too, and a token says who the sender is; give each its own", owner));
    }
    tokens.push_back(std::move(*token));
  }
  return tokens;
}

// `owners` says who has each name that has been read so far.
std::vector<std::string> read_certificate_names(const Value& value, const std::string& sender,
                                                const inputs::Settings& ingress, TextMap<std::string>& owners) {
  if (!value.present()) return {};
  if (value.list().empty()) value.report_error("add a name, or remove the key");
  if (!ingress.asks_for_certificate()) value.report_error("no client is asked for one; set ingress.tls.client_ca");
  std::vector<std::string> names;
  for (const Value& element : value.list()) {
    const std::optional<std::string> text = element.text();
    if (!text) continue;
    const std::string name = net::ClientCertificate::normal_name(trim(*text));
    const bool is_a_file = name.ends_with(".pem") || name.ends_with(".crt") || text->find("-----BEGIN") != text->npos;
    if (name.empty() || is_a_file || name.starts_with("cn=") || starts_with_ignoring_case(name, "dns:")) {
      element.report_error(R"(expected a name that the certificate holds, such as "billing.example.com")");
    } else if (const std::string& owner = owners.try_emplace(name, sender).first->second; owner != sender) {
      element.report_error(fmt::format("sender.{} has this name too; give each its own", owner));
    }
    names.push_back(name);
  }
  return names;
}

// Returns the names of the inputs at which senders show a token, sorted.
std::vector<std::string_view> inputs_for_senders(const config::Graph& graph) {
  std::vector<std::string_view> names;
  for (const auto& [name, component] : graph.components) {
    const bool is_http = component.role == config::Role::input && component.type == inputs::kHttpInputType;
    if ((is_http && !inputs::is_verified_input(component)) || !component.own_output.empty() ||
        name == config::kHttpSafe)
      names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

void read_sender_inputs(const Value& value, const config::Graph& graph, inputs::NamedSender& sender) {
  const std::vector<std::string_view> names = inputs_for_senders(graph);
  if (!value.present()) {
    const std::string& locker = graph.senders.at(sender.name).locker.name;
    for (const std::string_view name : names) {
      if (name == config::kHttpSafe || graph.find(name)->state.locker.name == locker) sender.inputs.emplace(name);
    }
  }
  for (const Value& element : value.list()) {
    const std::optional<std::string> text = element.text();
    if (!text) continue;
    const std::string_view name = trim(*text);
    if (std::ranges::binary_search(names, name)) {
      sender.inputs.emplace(name);
    } else if (const Component* input = graph.find(name); input != nullptr && inputs::is_verified_input(*input)) {
      element.report_error(fmt::format("the input {} takes a signature in place of a token; remove it here", name));
    } else {
      element.report_error(fmt::format(R"(there is no http input named "{}"; the nearest right name is "{}")",
                                       printable(name), nearest_name(name, names)));
    }
  }
}

inputs::HeaderDefaults read_header_defaults(const Table& table) {
  inputs::HeaderDefaults defaults;
  for (const auto& [name, value] : table.entries()) {
    // A signing secret, or a URI with a password, may come from a variable or a file.
    std::optional<std::string> text;
    if (value.kind() != Value::Kind::table) {
      text = value.text();
    } else if (std::optional<config::Secret> secret = value.secret()) {
      text = std::move(secret->text);
    }
    if (!text) continue;
    if (const Status set = inputs::set_default(defaults, name, *text); !set) value.report_error(set.error().message);
  }
  return defaults;
}

std::shared_ptr<inputs::IntakeRate> read_intake_rate(const Value& value, const inputs::NamedSender* running) {
  const auto spacing = value.parsed<std::chrono::nanoseconds>(parse_spacing).value_or(0ns);
  if (spacing == 0ns) return nullptr;
  if (running != nullptr && running->rate && running->rate->spacing() == spacing) return running->rate;
  return std::make_shared<inputs::IntakeRate>(spacing);
}

// Returns the components to which the routes from these inputs lead, by name.
std::set<std::string_view> components_reached_from(const inputs::NamedSender& sender, const config::Graph& graph) {
  std::vector<std::string_view> to_visit(sender.inputs.begin(), sender.inputs.end());
  std::set<std::string_view> reached;
  while (!to_visit.empty()) {
    const Component* component = graph.find(to_visit.back());
    to_visit.pop_back();
    if (component == nullptr || !reached.insert(component->name).second) continue;
    for (const config::Connector* connector : {&component->onward, &component->on_failure, &component->on_reply}) {
      for (const config::Rule& rule : *connector) to_visit.insert(to_visit.end(), rule.to.begin(), rule.to.end());
    }
    to_visit.insert(to_visit.end(), component->feeds.begin(), component->feeds.end());
    to_visit.insert(to_visit.end(), component->calls.begin(), component->calls.end());
  }
  return reached;
}

void warn_of_withheld_credentials(const Value& value, const inputs::NamedSender& sender,
                                  const Configuration& configuration) {
  const config::Graph& graph = *configuration.graph;
  for (const std::string_view name : components_reached_from(sender, graph)) {
    const Component& output = *graph.find(name);
    if (output.role != config::Role::output || output.type != "http" || !output.settings) continue;
    const std::string origin = engine::output_settings_of(output).fixed_destination().value_or("");
    const outputs::OriginCredentials& credentials = configuration.credentials->of(origin);
    if (!credentials.has_any() || credentials.are_for(sender.name)) continue;
    value.warn(fmt::format(
        R"(the output {} sends its messages without the credentials of [destination."{}"]; add "{}" to `senders` there)",
        name, origin, sender.name));
  }
}

}  // namespace

void read_senders(const Table& section, const Configuration* running, Configuration& to) {
  TextMap<std::string> owners, certificate_owners;
  for (const std::string& token : to.ingress.tokens) owners[token] = "ingress.tokens";
  for (const auto& [name, value] : section.entries()) {
    const Table table = value.table();
    const bool is_running = running != nullptr && running->ingress.senders.contains(name);
    const inputs::NamedSender* earlier = is_running ? running->ingress.senders.at(name).get() : nullptr;
    if (!table["certificate"].present()) table["token"].required(R"({ env = "SENDER_TOKEN" })");
    inputs::NamedSender sender{.name = name,
                               .tokens = read_sender_tokens(table["token"], name, owners),
                               .max_stored = to.graph->senders.at(name).max_stored,
                               .defaults = read_header_defaults(table["defaults"].table()),
                               .rate = read_intake_rate(table["rate"], earlier),
                               .refusals = is_running ? earlier->refusals : std::make_shared<engine::SenderRefusals>()};
    sender.certificate_names = read_certificate_names(table["certificate"], name, to.ingress, certificate_owners);
    read_sender_inputs(table["inputs"], *to.graph, sender);
    warn_of_withheld_credentials(value, sender, to);
    to.ingress.senders[name] = std::make_shared<const inputs::NamedSender>(std::move(sender));

    net::AddressPolicy::Shared& policy = to.policy.senders[name];
    if (!table["targets"].present()) continue;
    net::AddressPolicy own = read_targets(table["targets"].table());
    own.source = net::AddressPolicy::Source::sender;
    policy = std::make_shared<const net::AddressPolicy>(std::move(own));
  }
}

}  // namespace safegate::app
