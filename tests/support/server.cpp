#include "support/server.h"

#include <gtest/gtest.h>

#include <csignal>
#include <cstdio>
#include <sstream>

#include "support/paths.h"

namespace safegate::test {
namespace {

// A stopped process can neither start another child, nor reap one and so free its number.
void kill_with_children(int pid) {
  ::kill(pid, SIGSTOP);
  const std::string number = std::to_string(pid);
  std::istringstream children(read_file("/proc/" + number + "/task/" + number + "/children"));
  for (int child = 0; children >> child;) kill_with_children(child);
  ::kill(pid, SIGKILL);
}

}  // namespace

std::string scratch_server() { return std::string(paths.source) + "/tools/scratch-server"; }

Server::Server(std::string ready_text, const std::string& parent)
    : ready_text_(std::move(ready_text)), folder_(parent) {
  const Certificate certificate = authority_.issue();
  folder_.write("cert.pem", read_file(certificate.cert_file));
  folder_.write("key.pem", read_file(certificate.key_file));
}

Server::~Server() {
  if (process_ && !process_->exit_code()) kill_with_children(process_->pid());
  if (!testing::Test::HasFailure() && std::uncaught_exceptions() == 0) return;
  const std::string text = log();
  std::printf("--- the server's log ---\n%s---\n", text.c_str() + text.size() - std::min<size_t>(text.size(), 3000));
}

void Server::run_scratch_server(const std::string& kind, const std::vector<std::string>& more) {
  command_ = {scratch_server(), kind, folder_.path(), std::to_string(port())};
  command_.insert(command_.end(), more.begin(), more.end());
  start();
}

void Server::run_python(const std::string& script, const std::string& security) {
  command_ = {"/usr/bin/python3", std::string(paths.source) + "/tests/integration/" + script, std::to_string(port()),
              security};
  start();
}

void Server::start() {
  const size_t earlier_starts = times_logged(ready_text_);
  process_.emplace(Command{command_, {}, folder_.path()}, folder_.path("log"));
  const auto has_settled = [&] { return times_logged(ready_text_) > earlier_starts || process_->exit_code(); };
  // RabbitMQ can take minutes to start on a busy machine.
  bool settled = false;
  for (int round = 0; round < 3 && !settled; ++round) settled = eventually(has_settled);
  require(settled && !process_->exit_code(), "the server did not start:\n" + log());
}

void Server::kill() {
  kill_with_children(process_->pid());
  await_exit();
}

size_t Server::times_logged(const std::string& text) const {
  const std::string all = log();
  size_t times = 0;
  for (size_t at = all.find(text); at != all.npos; at = all.find(text, at + 1)) ++times;
  return times;
}

}  // namespace safegate::test
