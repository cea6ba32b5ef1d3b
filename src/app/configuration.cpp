#include "app/configuration.h"

#include <fmt/core.h>

#include <algorithm>

#include "app/address_file.h"
#include "app/cluster_reader.h"
#include "app/cores.h"
#include "app/destination_reader.h"
#include "app/file_inputs.h"
#include "app/own_loops.h"
#include "app/registry.h"
#include "app/sender_reader.h"
#include "app/shared_settings.h"
#include "app/verified_inputs.h"
#include "app/webhook_inputs.h"
#include "base/base64.h"
#include "config/graph_reader.h"
#include "engine/input_properties.h"
#include "inputs/listener_settings.h"
#include "inputs/tcp_settings.h"
#include "store/locker_retention.h"

namespace safegate::app {
namespace {

using config::Table;
using config::Value;

constexpr uint64_t kLargestSizeSetting = 1024 * 1024 * kGiB;
constexpr Duration kLongestRetention = 36'500 * 24h;

std::optional<net::Address> read_address(const Value& value) {
  return value.parsed<net::Address>([](std::string_view text) { return net::Address::parse(trim(text)); });
}

inputs::Settings read_ingress(const Table& table) {
  inputs::Settings ingress;
  http::ServerSettings& server = ingress.server;
  server.max_body = table["max_body"].size(1, 64 * kMiB).value_or(server.max_body);
  server.max_head = table["max_head"].size(256, kMiB).value_or(server.max_head);
  server.max_buffered = table["max_buffered"].size(kKiB, 1024 * kGiB).value_or(server.max_buffered);
  server.read_timeout = table["read_timeout"].duration(10ms, 24h).value_or(server.read_timeout);
  server.idle_timeout = table["idle_timeout"].duration(10ms, 24h).value_or(server.idle_timeout);
  ingress.dedup_window = table["dedup_window"].duration(10ms, 365 * 24h).value_or(ingress.dedup_window);
  server.tls = inputs::read_server_tls(table["tls"], net::WithoutCertificate::leave_to_protocol);
  server.allow = inputs::read_allowed_peers(table["allow"]);
  server.speaks_http2 = table["http2"].boolean().value_or(server.speaks_http2);

  const Value tokens = table["tokens"];
  if (tokens.present() && tokens.list().empty()) {
    tokens.report_error("no sender could be let in; add a token, or remove the key to ask for none");
  }
  for (const Value& element : tokens.list()) {
    if (std::optional<std::string> token = read_token(element)) ingress.tokens.push_back(std::move(*token));
  }
  return ingress;
}

std::vector<net::Address> read_name_servers(const Table& dns) {
  std::vector<net::Address> servers;
  for (const Value& element : dns["servers"].list()) {
    const std::optional<net::Address> server = read_address(element);
    if (!server) continue;
    if (server->port == 0) element.report_error("a name server cannot be on port 0; the usual one is 53");
    servers.push_back(*server);
  }
  return servers;
}

store::Settings read_storage(const Table& table) {
  store::Settings storage;
  storage.max_size = table["max_size"].size(store::Settings::kMinMaxSize, kLargestSizeSetting);
  storage.history = table["history"].duration(0s, kLongestRetention).value_or(storage.history);
  storage.history_size = table["history_size"].size(0, kLargestSizeSetting).value_or(storage.history_size);
  storage.error_retention = table["error_retention"].duration(1ms, kLongestRetention);
  storage.erase_within = table["erase_within"].duration(5s, kLongestRetention).value_or(storage.erase_within);
  storage.keys = read_storage_keys(table["key"]);
  return storage;
}

std::shared_ptr<const store::LockerRetention> read_lockers(const Table& section, const config::Graph& graph,
                                                           const store::Settings& storage) {
  const store::RetentionPeriods usual{storage.history,
                                      storage.error_retention.value_or(store::RetentionPeriods::kForEver)};
  const std::vector<std::string_view> lockers = locker_names(graph);
  std::map<std::string, store::RetentionPeriods> own;
  for (const auto& [name, value] : section.entries()) {
    const Table table = value.table();
    own[name] = {table["history"].duration(0s, kLongestRetention).value_or(usual.history),
                 table["error_retention"].duration(1ms, kLongestRetention).value_or(usual.errors)};
    // A mere warning would let a misspelt locker lose its messages early.
    if (!std::ranges::binary_search(lockers, std::string_view(name))) {
      value.report_error(fmt::format(R"(no component is in this locker, and no sender; the nearest right name is "{}")",
                                     nearest_name(name, lockers)));
    }
  }
  return own.empty() ? nullptr : std::make_shared<const store::LockerRetention>(graph, own, usual);
}

// Reads the file's value, which must be right even if it is not used, and then the one that overrides it. Returns the
// value that counts.
template <typename T, typename Read>
Value read_overridable(config::Document& document, const Value& in_file, const std::optional<SettingOverride>& outside,
                       T& setting, Read read) {
  if (const auto value = read(in_file)) setting = *value;
  if (!outside) return in_file;
  const Value given = document.outside(outside->source, outside->text);
  if (const auto value = read(given)) setting = *value;
  return given;
}

void read_process(config::Document& document, const Options& options, Configuration& to) {
  const Table root = document.root(), logging = root["log"].table(), shutdown = root["shutdown"].table();
  read_overridable(document, root["data"], options.data, to.data, [](const Value& value) { return value.path(); });
  to.shards = std::min(usable_cores(), kMaxShards);
  read_overridable(document, root["shards"], options.shards, to.shards,
                   [](const Value& value) { return value.integer(1, kMaxShards); });
  read_overridable(document, logging["level"], options.log_level, to.log_level, [](const Value& value) {
    using log::Level;
    return value.choice<Level>(
        {{"debug", Level::debug}, {"info", Level::info}, {"warn", Level::warn}, {"error", Level::error}});
  });
  read_overridable(document, logging["format"], options.log_format, to.log_format, [](const Value& value) {
    return value.choice<log::Format>({{"text", log::Format::text}, {"json", log::Format::json}});
  });
  to.shutdown_delay = shutdown["delay"].duration(0s, 24h).value_or(to.shutdown_delay);
  to.shutdown_grace = shutdown["grace"].duration(0s, 24h).value_or(to.shutdown_grace);
}

// A command on the gateway's own machine connects from the address that it connects to.
void warn_if_commands_are_refused(const Value& allow, const admin::Settings& admin) {
  const net::Ip& ip = admin.listen.ip;
  const net::Ip own = ip.is_unspecified() ? *net::Ip::parse(ip.is_v4() ? "127.0.0.1" : "::1") : ip;
  if (net::is_allowed(admin.allow, own) || admin.allow->empty()) return;
  allow.warn(fmt::format("it lacks {}, so commands on the gateway's own machine are refused", own.text()));
}

// Returns the value that says where intake listens.
Value read_listeners(config::Document& document, const Options& options, Configuration& to) {
  const Table root = document.root(), ingress = root["ingress"].table(), admin = root["admin"].table();
  to.ingress = read_ingress(ingress);
  to.policy = read_policy(root["targets"].table(), root["callbacks"].table());
  to.admin.token = read_token(admin["token"]);
  to.admin.audit = admin["audit"].path();
  to.admin.tls = inputs::read_server_tls(admin["tls"], net::WithoutCertificate::leave_to_protocol);
  to.admin.allow = inputs::read_allowed_peers(admin["allow"]);
  if (to.ingress.server.tls) to.ingress_pin = net::key_pin(ingress["tls"].table()["cert"].pem().value_or(""));
  if (to.admin.tls) to.admin_pin = net::key_pin(admin["tls"].table()["cert"].pem().value_or(""));

  const Value listen = read_overridable(document, ingress["listen"], options.listen, to.listen, read_address);
  const Value admin_listen =
      read_overridable(document, admin["listen"], options.admin_listen, to.admin.listen, read_address);
  if (to.listen == to.admin.listen && to.listen.port != 0) {
    (admin_listen.present() ? admin_listen : listen)
        .report_error(
            fmt::format("intake and admin would both listen on {}; give each its own port", to.listen.text()));
  }
  warn_if_commands_are_refused(admin["allow"], to.admin);
  return listen;
}

void guard_public_intake(const Table& root, const Value& listen, Configuration& to) {
  const bool asks_for_token = root["ingress"].table()["tokens"].present() || !root["sender"].table().entries().empty();
  const bool asks_for_certificate = root["ingress"].table()["tls"].table()["client_ca"].present();
  if (to.listen.is_loopback() || asks_for_token || asks_for_certificate || to.policy.allow) return;
  to.ingress.only_signed = has_only_verified_inputs(*to.graph);
  if (to.ingress.only_signed) return;
  listen.report_error(fmt::format(
      "{} is not a loopback address, so anyone who can reach it could send requests anywhere through the gateway; "
      "set ingress.tokens or targets.allow in the configuration file, add a [sender], or listen on 127.0.0.1; "
      "ingress.tls.client_ca will also do; "
      "a gateway whose http inputs all have `verify` needs none of these",
      to.listen.text()));
}

}  // namespace

store::Keyring read_storage_keys(const Value& value) {
  store::Keyring keyring;
  if (value.kind() == Value::Kind::list && value.list().empty()) value.report_error("must have a key, or be left out");
  for (const Value& each : value.list()) {
    const std::optional<config::Secret> secret = each.secret();
    if (!secret) continue;
    std::optional<std::string> bytes = decode_base64(secret->text);
    if (bytes && bytes->size() == store::StorageKey::kBytes) {
      keyring.keys.emplace_back(std::move(*bytes));
    } else {
      each.report_error("must be 32 bytes in base64, as 'openssl rand -base64 32' makes them");
    }
  }
  return keyring;
}

Result<LoadedConfiguration, std::vector<std::string>> load_configuration(const Options& options,
                                                                         const Configuration* running) {
  Result<config::Document> document =
      options.config ? config::Document::read(*options.config) : config::Document::parse("", "");
  if (!document) return std::vector{document.error().message};

  auto configuration = std::make_shared<Configuration>();
  const Table root = document->root();
  read_process(*document, options, *configuration);
  const Value listen = read_listeners(*document, options, *configuration);
  configuration->dns_servers = read_name_servers(root["dns"].table());
  configuration->storage = read_storage(root["storage"].table());
  configuration->cluster = read_cluster(root);
  configuration->state = running != nullptr ? running->state : std::make_shared<state::TransientStore>();
  configuration->state_limits = read_state_limits(root["TransientStateService"].table());
  configuration->graph =
      std::make_shared<config::Graph>(config::read_graph(root, component_registry(), configuration->state));
  configuration->storage.lockers = read_lockers(root["locker"].table(), *configuration->graph, configuration->storage);
  configuration->storage.indexed_properties =
      std::make_shared<const std::vector<std::string>>(engine::input_property_names(*configuration->graph));
  guard_public_intake(root, listen, *configuration);
  auto credentials = std::make_shared<outputs::CredentialTable>();
  read_destinations(root["destination"].table(), *configuration->graph, running ? running->credentials.get() : nullptr,
                    configuration->destinations, *credentials);
  configuration->credentials = std::move(credentials);
  read_senders(root["sender"].table(), running, *configuration);
  check_webhook_inputs(root["input"].table(), *configuration);
  inputs::check_tcp_ports(root["input"].table(), *configuration->graph,
                          {{"ingress.listen", configuration->listen}, {"admin.listen", configuration->admin.listen}});
  check_file_inputs(root["input"].table(), *configuration, options.config);
  check_own_loops(root["output"].table(), *configuration->graph);
  configuration->alerts = read_alert_settings(root, *configuration->graph);
  configuration->tracing = tracing::read_settings(root["tracing"], *configuration->credentials);
  read_users(root["user"].table(), *configuration->graph, configuration->admin);

  config::Diagnostics diagnostics = document->finish();
  if (!diagnostics.errors.empty()) return std::move(diagnostics.errors);
  return LoadedConfiguration{std::move(configuration), std::move(diagnostics.warnings), document->secrets()};
}

}  // namespace safegate::app
