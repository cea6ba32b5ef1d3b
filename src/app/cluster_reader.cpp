#include "app/cluster_reader.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "outputs/amqp/amqp_url.h"
#include "outputs/common/client_tls.h"

namespace safegate::app {
namespace {

constexpr outputs::UrlScheme kNodeSchemes[] = {{"http", 80}, {"https", 443}};
constexpr size_t kLongestClusterName = 64;

Result<std::string> parse_cluster_name(std::string_view text) {
  const std::string name = to_lower(trim(text));
  if (!name.empty() && name.size() <= kLongestClusterName &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == name.npos) {
    return name;
  }
  return Error{
      fmt::format("it takes 1 to {} letters, digits, dashes and underscores, such as gw-1", kLongestClusterName)};
}

std::string own_host_name() {
  char name[HOST_NAME_MAX + 1] = "";
  gethostname(name, HOST_NAME_MAX);
  const std::string_view whole = name;
  return std::string(whole.substr(0, whole.find('.')));
}

Result<cluster::BrokerAddress> parse_broker(std::string_view url) {
  const Result<outputs::RemoteServer> peer = outputs::parse_amqp_url(trim(url));
  if (!peer) return peer.error();
  if (std::max(peer->user.size(), peer->password.size()) > net::kLongestAmqpName) {
    return Error{"its user or password is longer than 255 bytes"};
  }
  const net::AmqpLogin login = outputs::amqp_login_of(*peer);
  return cluster::BrokerAddress{peer->host, peer->port,     peer->scheme == "amqps",
                                login.user, login.password, login.virtual_host};
}

Result<std::string> parse_node_url(std::string_view url) {
  const Result<outputs::RemoteServer> peer = outputs::parse_server_url(trim(url), kNodeSchemes);
  if (!peer) return peer.error();
  if (!peer->user.empty() || !peer->password.empty() || !peer->path.empty()) {
    return Error{"it takes no login or path, only the address of a node's admin listener, such as https://gw-2:9672"};
  }
  return peer->scheme + "://" + peer->address();
}

std::vector<cluster::BrokerAddress> read_brokers(const config::Value& value) {
  value.required(R"(["amqps://user:password@rabbit-1", "amqps://user:password@rabbit-2"])");
  if (value.present() && value.list().empty()) value.report_error("name at least one broker, or remove [cluster]");
  std::vector<cluster::BrokerAddress> brokers;
  for (const config::Value& element : value.list()) {
    const std::optional<config::Secret> url = element.secret();
    if (!url) continue;
    Result<cluster::BrokerAddress> broker = parse_broker(url->text);
    broker ? brokers.push_back(std::move(*broker)) : element.report_error(broker.error().message);
  }
  return brokers;
}

}  // namespace

std::optional<cluster::Settings> read_cluster(const config::Table& root) {
  if (!root["cluster"].present()) return std::nullopt;
  const config::Table table = root["cluster"].table();
  cluster::Settings settings;
  settings.brokers = read_brokers(table["brokers"]);
  settings.name = table["name"].parsed<std::string>(parse_cluster_name).value_or(settings.name);
  if (const Result<std::string> host = parse_cluster_name(own_host_name())) {
    settings.node = *host;
  } else {
    table["node"].required(R"("gw-1")");
  }
  settings.node = table["node"].parsed<std::string>(parse_cluster_name).value_or(settings.node);
  for (const config::Value& element : table["peers"].list()) {
    if (auto peer = element.parsed<std::string>(parse_node_url)) settings.peers.push_back(std::move(*peer));
  }
  outputs::ClientTls tls = outputs::read_client_tls(table["tls"]);
  settings.tls = std::move(tls.settings);
  settings.tls_context = std::move(tls.context);
  return settings;
}

}  // namespace safegate::app
