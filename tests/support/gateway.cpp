#include "support/gateway.h"

#include <gtest/gtest.h>

#include <csignal>
#include <cstdio>
#include <utility>

#include "support/paths.h"

namespace safegate::test {
namespace {

Endpoint endpoint_after(const std::string& line, const std::string& label) {
  const size_t start = line.find(label) + label.size();
  const std::string text = line.substr(start, line.find(' ', start) - start);
  const size_t colon = text.rfind(':');
  return {text[0] == '[' ? text.substr(1, colon - 2) : text.substr(0, colon), std::stoi(text.substr(colon + 1))};
}

std::string acknowledged_id(const Response& response) {
  require(response.status == 204, "intake answered " + std::to_string(response.status) + ": " + response.body);
  return response.id();
}

}  // namespace

Gateway::Gateway(GatewayOptions initial) : options(std::move(initial)) {
  if (options.data.empty()) options.data = folder_.path("safegate-data");
  if (options.start) start();
}

Gateway::~Gateway() {
  if (process_ && !exit_expected_ && !running()) ADD_FAILURE() << "the gateway exited with " << *process_->exit_code();
  process_.reset();
  const std::string text = log();
  if (has_sanitizer_report(text)) ADD_FAILURE() << "a sanitizer reported on the gateway";
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    const size_t shown = std::min<size_t>(text.size(), 20'000);
    std::printf("--- the gateway's log ---\n%s---\n", text.c_str() + text.size() - shown);
  }
}

void Gateway::launch() {
  require(!running(), "the gateway is running already");
  write_config(options.config);
  if (cluster_) cluster_->await_no_readers();
  for (const auto& [name, content] : options.files) folder_.write(name, content);
  std::vector<std::string> arguments = {paths.gateway, "serve", "--config", config_file()};
  if (!options.bare) {
    arguments.insert(arguments.end(), {"--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--data",
                                       options.data, "--shards", std::to_string(options.shards)});
  }
  arguments.insert(arguments.end(), options.flags.begin(), options.flags.end());
  if (!options.sockets.empty()) {
    const std::string script = "LISTEN_PID=$$ LISTEN_FDS=" + std::to_string(options.sockets.size()) + R"( exec "$@")";
    arguments.insert(arguments.begin(), {"sh", "-c", script, "sh"});
  }
  log_start_ = log().size();
  exit_expected_ = false;
  process_.emplace(Command{arguments, options.environment, folder_.path(), "/dev/null", options.sockets},
                   folder_.path("log"));
}

bool Gateway::read_ready_line() {
  const std::string text = log();
  const size_t start = text.find(" ready: ", log_start_);
  if (start == std::string::npos || text.find('\n', start) == std::string::npos) return false;
  intake_ = endpoint_after(text.substr(start), " listen=");
  admin_ = endpoint_after(text.substr(start), " admin=");
  shards_ = std::stoul(text.substr(text.find('=', text.find(" shards=", start)) + 1));
  return true;
}

// A node whose log.level hides that it is ready also hides that it leads.
bool Gateway::has_joined() const {
  const auto has_logged = [this](const char* text) { return log().find(text, log_start_) != std::string::npos; };
  if (has_logged("this node is ready") && !has_logged("this node is the leader")) return false;
  return cluster_->readers() == shards_;
}

bool Gateway::try_start() {
  launch();
  bool ready = false;
  const bool settled = eventually([&] {
    ready = read_ready_line() && (!cluster_ || has_joined());
    return ready || !running();
  });
  if (!settled) require(false, "the gateway did not start:\n" + log());
  return ready;
}

void Gateway::start() {
  if (!try_start()) require(false, "the gateway exited with " + std::to_string(wait()) + ":\n" + log());
}

int Gateway::wait() {
  exit_expected_ = true;
  return process_->wait();
}

void Gateway::stop() {
  signal(SIGTERM);
  const int code = wait();
  require(code == 0, "after SIGTERM the gateway exited with " + std::to_string(code));
}

void Gateway::kill() {
  signal(SIGKILL);
  const int code = wait();
  require(code == 128 + SIGKILL, "the gateway had already exited with " + std::to_string(code));
}

void Gateway::restart() {
  stop();
  start();
}

void Gateway::crash_and_restart() {
  kill();
  start();
}

void Gateway::write_config(const std::string& config) {
  options.config = config;
  if (in_cluster_mode() && std::exchange(data_of_cluster_, options.data) != options.data) cluster_.emplace();
  write_file(config_file(), config + "\n[dns]\nservers = [\"" + dns_.endpoint().text() + "\"]\n" +
                                (cluster_ ? cluster_->table() : ""));
}

std::string Gateway::log() const { return read_file(folder_.path("log")); }

size_t Gateway::anonymous_memory() const {
  const std::string status = read_file("/proc/" + std::to_string(pid()) + "/status");
  const std::string label = "RssAnon:";
  return std::stoul(status.substr(status.find(label) + label.size())) * 1024;
}

std::string Gateway::post(const std::string& path, const std::string& body, const Headers& headers) const {
  return submit_request({.method = "POST", .path = path, .headers = headers, .body = body});
}

std::string Gateway::submit_request(const Request& request) const { return acknowledged_id(exchange(request)); }

std::vector<std::string> Gateway::submit_many(size_t count, const Submission& submission) const {
  return submit_each(count, [request = submission.request()](size_t) { return request; });
}

std::vector<std::string> Gateway::submit_each(size_t count, const std::function<Request(size_t)>& make) const {
  std::vector<Client> clients;
  while (clients.size() < std::min<size_t>(count, 128)) clients.emplace_back(intake_);
  std::vector<std::string> ids;
  while (ids.size() < count) {
    const size_t round = std::min(clients.size(), count - ids.size());
    for (size_t i = 0; i < round; ++i) clients[i].send(make(ids.size() + i).bytes());
    for (size_t i = 0; i < round; ++i) ids.push_back(acknowledged_id(clients[i].read()));
  }
  return ids;
}

ProcessResult run_safegate(std::vector<std::string> arguments, const Environment& environment) {
  const ScratchFolder folder;
  arguments.insert(arguments.begin(), paths.gateway);
  return run({arguments, environment, folder.path()});
}

}  // namespace safegate::test
