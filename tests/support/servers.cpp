#include "support/servers.h"

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "support/http.h"

namespace safegate::test {

Files files_of(const Server& server) {
  const std::string root = server.folder().path("files/");
  Files files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (entry.is_regular_file()) files[entry.path().string().substr(root.size())] = read_file(entry.path());
  }
  return files;
}

SftpServer::SftpServer(const std::vector<std::string>& options) : Server("Server listening on") {
  std::filesystem::create_directories(folder().path("files/locked"));
  std::filesystem::permissions(folder().path("files/locked"), std::filesystem::perms(0555));
  run_scratch_server("sftp", options);
}

std::string SftpServer::user() const {
  const std::string line = read_file(folder().path("user"));
  return line.substr(0, line.find('\n'));
}

std::string SftpServer::url(const std::string& path, int through_port) const {
  return "sftp://" + Endpoint{.port = through_port != 0 ? through_port : port()}.text() +
         folder().path("files/" + path);
}

// A line without a port holds for every port, and so for a TcpProxy's.
std::string SftpServer::login() const {
  return "user = '" + user() + "'\nkey = { file = '" + folder().path("client_key") + "' }\nknown_hosts = '" +
         folder().write("any_port", "127.0.0.1 " + read_file(folder().path("host_key.pub"))) + "'\n";
}

std::vector<nlohmann::json> MailServer::mails() const {
  std::vector<nlohmann::json> all;
  std::istringstream lines(read_file(folder().path("mails.json")));
  for (std::string line; std::getline(lines, line);) all.push_back(nlohmann::json::parse(line));
  return all;
}

PostgresServer::PostgresServer() : Server("ready to accept connections") {
  std::filesystem::permissions(folder().path("key.pem"), std::filesystem::perms(0600));
  folder().write("ca.pem", read_file(authority().ca_file()));
  run_scratch_server("postgres", {"--fsync=off", "--synchronous_commit=off", "--ssl=on", "--ssl_cert_file=../cert.pem",
                                  "--ssl_key_file=../key.pem", "--ssl_ca_file=../ca.pem"});
}

// A killed PostgreSQL would leave a segment of shared memory behind.
PostgresServer::~PostgresServer() { crash(); }

void PostgresServer::crash() {
  signal(SIGQUIT);
  await_exit();
}

std::string PostgresServer::url(const std::string& host) const {
  return "postgresql://lab:lab-secret@" + host + ":" + std::to_string(port()) + "/postgres";
}

std::string PostgresServer::query(const std::string& sql) const {
  const ProcessResult outcome =
      run({{"psql", "-XqAt", "-c", sql, url()}, {{"PGCLIENTENCODING", "UTF8"}}, folder().path()});
  require(outcome.exit_code == 0, sql + ": " + outcome.output);
  return outcome.output;
}

PortMapper::PortMapper()
    : cookie_(std::to_string(std::random_device()()) + std::to_string(std::random_device()())),
      process_({{scratch_server(), "epmd", folder_.path(), std::to_string(port())}}, folder_.path("log")) {}

RabbitServer::RabbitServer(const std::string& parent_folder)
    : Server("Server startup complete", parent_folder), port_mapper_(own_port_mapper_.number()) {
  run_broker({});
}

RabbitServer::RabbitServer(const PortMapper& mapper, const std::string& name, const std::string& seed)
    : Server("Server startup complete"), port_mapper_(mapper.port()) {
  folder().write(".erlang.cookie", mapper.cookie());
  run_broker(seed.empty() ? std::vector{name} : std::vector{name, seed});
}

void RabbitServer::run_broker(const std::vector<std::string>& more) {
  std::vector<std::string> arguments;
  for (const int each : {tls_.number(), management_.number(), node_.number(), port_mapper_}) {
    arguments.push_back(std::to_string(each));
  }
  arguments.insert(arguments.end(), more.begin(), more.end());
  run_scratch_server("rabbitmq", arguments);
}

void RabbitServer::control(const std::vector<std::string>& arguments) const {
  Command command{{scratch_server(), "rabbitmqctl", folder().path(), std::to_string(port_mapper_)}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  const ProcessResult outcome = run(command);
  require(outcome.exit_code == 0, "rabbitmqctl: " + outcome.output);
}

nlohmann::json RabbitServer::manage(const std::string& method, const std::string& path, const std::string& body) const {
  const Headers headers = {{"Authorization", "Basic bGFiOmxhYi1zZWNyZXQ="}, {"Content-Type", "application/json"}};
  const Response response = Client({.port = management_.number()}).exchange({method, "/api/" + path, headers, body});
  require(response.status / 100 == 2, path + " answered " + std::to_string(response.status) + ": " + response.body);
  return response.body.empty() ? nlohmann::json() : nlohmann::json::parse(response.body);
}

void RabbitServer::declare_queue(const std::string& name, const std::string& arguments) const {
  manage("PUT", "queues/%2F/" + name, R"({"durable": true, "arguments": )" + arguments + "}");
}

nlohmann::json RabbitServer::take_all(const std::string& queue) const {
  return manage("POST", "queues/%2F/" + queue + "/get",
                R"({"count": 1000, "ackmode": "ack_requeue_false", "encoding": "auto"})");
}

}  // namespace safegate::test
