#include "bench/gateway.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <charconv>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace safegate::bench {
namespace {

constexpr Duration kLongestStart = 120s;
constexpr Duration kLongestCall = 60s;
constexpr size_t kCallsAtOnce = 32;

// Returns what follows `label`, up to the next space or the line's end. It is empty until that end has been written.
std::string_view word_after(std::string_view text, std::string_view label) {
  const size_t start = text.find(label);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + label.size());
  const size_t end = text.find_first_of(" \n");
  return end == std::string_view::npos ? std::string_view() : text.substr(0, end);
}

struct AwaitedResponse final : http::Completion {
  void done(http::Outcome&& result) override {
    outcome = std::move(result);
    at = now();
  }

  std::optional<http::Outcome> outcome;
  Instant at;
};

struct RepeatedCall final : http::Completion {
  void done(http::Outcome&& outcome) override { on_outcome(outcome); }

  Gateway::Post post;
  std::function<void(const http::Outcome&)> on_outcome;
};

// The request refers to the arguments, which must outlive its exchange.
http::ClientRequest request_of(const Gateway::Caller& caller, std::string_view method, std::string_view target,
                               std::string_view body) {
  http::ClientRequest request;
  request.origin = caller.origin;
  request.method = method;
  request.target = target;
  request.headers = caller.headers;
  request.body = body;
  request.deadline = now() + kLongestCall;
  request.keep_body = 16 * kMiB;
  return request;
}

Error unwanted_answer(std::string_view method, std::string_view target, const http::Response& answer) {
  return {fmt::format("{} {} got {}: {}", method, target, answer.status, printable(answer.body.substr(0, 500)))};
}

}  // namespace

Result<uint64_t> number_at(const nlohmann::json& data, const std::string& pointer) {
  const nlohmann::json::json_pointer place(pointer);
  if (!data.contains(place) || !data[place].is_number_unsigned()) {
    return Error{fmt::format("the gateway's answer has no number at /data{}", pointer)};
  }
  return data[place].get<uint64_t>();
}

Result<std::unique_ptr<Gateway>> Gateway::start(Testbed& testbed, const std::string& configuration) {
  Result<std::unique_ptr<ScratchFolder>> folder = ScratchFolder::inside(testbed.options().scratch);
  if (!folder) return folder.error();
  BENCH_TRY(write_text((*folder)->path() + "/safegate.toml", configuration));
  std::unique_ptr<Gateway> gateway(new Gateway(testbed, std::move(*folder)));
  BENCH_TRY(gateway->launch());
  return gateway;
}

Result<Duration> Gateway::restart() {
  testbed_.runner().guard({});
  process_.reset();
  const Instant start = now();
  BENCH_TRY(launch());
  return now() - start;
}

Status Gateway::reload(const std::string& configuration) {
  BENCH_TRY(write_text(folder_->path() + "/safegate.toml", configuration));
  BENCH_TRY(api("POST", "/api/reload"));
  return Ok{};
}

Status Gateway::launch() {
  const std::string& folder = folder_->path();
  Result<std::unique_ptr<Process>> process =
      Process::start({testbed_.options().safegate, "serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0",
                      "--data", folder + "/data", "--config", folder + "/safegate.toml", "--shards",
                      std::to_string(testbed_.options().shards), "--log-level", "info", "--log-format", "text"},
                     testbed_.server_cores(), folder + "/log");
  if (!process) return Error{process.error().message + ". Build it with `make build`, or name it with --safegate"};
  process_ = std::move(*process);
  testbed_.runner().guard([this] { return process_->alive(); });

  const Instant limit = now() + kLongestStart;
  std::string log;
  BENCH_TRY(testbed_.runner().until([&] {
    log = process_->output();
    return !word_after(log, " admin=").empty() || now() > limit;
  }));
  const Result<http::Url> intake = http::parse_url(fmt::format("http://{}", word_after(log, "ready: listen=")));
  const Result<http::Url> admin = http::parse_url(fmt::format("http://{}", word_after(log, " admin=")));
  if (!intake || !admin) return Error{"the gateway did not say that it was ready. It wrote:\n" + log};
  intake_ = intake->origin;
  admin_.origin = admin->origin;
  admin_.headers = fmt::format("Authorization: Bearer {}\r\nContent-Type: application/json\r\n",
                               trim(read_text(folder + "/data/admin.token")));

  while (now() < limit) {
    const Result<http::Response> answer = call(admin_, "GET", "/readyz");
    if (!answer) return answer.error();
    if (answer->status == 200) return Ok{};
  }
  return Error{fmt::format("the gateway's /readyz did not answer 200 within {}", format_duration(kLongestStart))};
}

Result<http::Response> Gateway::call(const Caller& caller, std::string_view method, const std::string& target,
                                     const std::string& body) {
  const Instant start = now();
  // The client is local, so that a wait which fails leaves no exchange behind to call a completion that has gone.
  AwaitedResponse answer;
  net::Resolver resolver(testbed_.runner().loop(), {});
  http::Client client(testbed_.runner().loop(), resolver);
  client.send(request_of(caller, method, target, body), answer);
  BENCH_TRY(testbed_.runner().until([&] { return answer.outcome.has_value(); }));
  if (!*answer.outcome) return Error{fmt::format("{} {}: {}", method, target, answer.outcome->error().message)};
  last_call_ = answer.at - start;
  return std::move(**answer.outcome);
}

Result<nlohmann::json> Gateway::call_for_json(const Caller& caller, std::string_view method, const std::string& target,
                                              const std::string& body) {
  const Result<http::Response> answer = call(caller, method, target, body);
  if (!answer) return answer.error();
  nlohmann::json parsed = nlohmann::json::parse(answer->body, nullptr, false);
  if (answer->status / 100 != 2 || parsed.is_discarded()) return unwanted_answer(method, target, *answer);
  return Result<nlohmann::json>(std::move(parsed));
}

Result<nlohmann::json> Gateway::api(std::string_view method, const std::string& target, const std::string& body) {
  Result<nlohmann::json> answer = call_for_json(admin_, method, target, body);
  if (!answer) return answer.error();
  if (!answer->contains("data")) return Error{fmt::format("the answer to {} {} has no data", method, target)};
  return Result<nlohmann::json>(std::move((*answer)["data"]));
}

Status Gateway::post_each(const Caller& caller, uint64_t count, const std::function<Post(uint64_t)>& post_of) {
  std::array<RepeatedCall, kCallsAtOnce> calls;
  net::Resolver resolver(testbed_.runner().loop(), {});
  http::Client client(testbed_.runner().loop(), resolver);
  uint64_t sent = 0, answered = 0;
  Status status = Ok{};
  const auto send_next = [&](RepeatedCall& call) {
    if (sent == count) return;
    call.post = post_of(sent++);
    client.send(request_of(caller, "POST", call.post.target, call.post.body), call);
  };
  for (RepeatedCall& call : calls) {
    call.on_outcome = [&](const http::Outcome& outcome) {
      if (!outcome) {
        status = Error{fmt::format("POST {}: {}", call.post.target, outcome.error().message)};
      } else if (outcome->status / 100 != 2) {
        status = unwanted_answer("POST", call.post.target, *outcome);
      } else {
        ++answered;
        send_next(call);
      }
    };
    send_next(call);
  }
  BENCH_TRY(testbed_.runner().until([&] { return !status || answered == count; }, [&] { return grouped(answered); }));
  return status;
}

Result<Gateway::Counts> Gateway::counts() {
  const Result<nlohmann::json> status = api("GET", "/api/status");
  if (!status) return status.error();
  Counts counts;
  const std::pair<const char*, uint64_t*> fields[] = {{"/pending", &counts.pending},
                                                      {"/error", &counts.error},
                                                      {"/storage/used_bytes", &counts.used_bytes},
                                                      {"/storage/file_bytes", &counts.file_bytes}};
  for (const auto& [pointer, field] : fields) {
    const Result<uint64_t> number = number_at(*status, pointer);
    if (!number) return number.error();
    *field = *number;
  }
  return counts;
}

Result<Gateway::Counts> Gateway::counts_once_down_to(uint64_t pending) {
  uint64_t previous = 0;
  for (Instant changed = now();;) {
    // The gateway publishes its counts a little after the fact.
    BENCH_TRY(testbed_.runner().pause(250ms));
    Result<Counts> current = counts();
    if (!current || current->pending <= pending || now() > changed + testbed_.options().settle) return current;
    if (std::exchange(previous, current->pending) != current->pending) changed = now();
  }
}

Result<Gateway::Commits> Gateway::commits() {
  const Result<http::Response> answer = call(admin_, "GET", "/metrics");
  if (!answer) return answer.error();
  Commits commits;
  const std::pair<const char*, double*> fields[] = {{"safegate_commit_duration_seconds_sum", &commits.seconds},
                                                    {"safegate_commit_duration_seconds_count", &commits.count}};
  for (const auto& [name, field] : fields) {
    const std::string_view value = word_after(answer->body, fmt::format("\n{} ", name));
    if (std::from_chars(value.data(), value.data() + value.size(), *field).ec != std::errc()) {
      return Error{fmt::format("the gateway's /metrics has no {}", name)};
    }
  }
  return commits;
}

Result<uint64_t> Gateway::disk_bytes() const {
  constexpr uint64_t kStatBlock = 512;
  const std::string data = folder_->path() + "/data";
  std::error_code error;
  uint64_t bytes = 0;
  std::filesystem::recursive_directory_iterator entry(data, error);
  for (; !error && entry != std::filesystem::recursive_directory_iterator(); entry.increment(error)) {
    // The gateway may have removed a segment since it was listed, and that segment then takes no space.
    struct stat file {};
    if (::lstat(entry->path().c_str(), &file) == 0) bytes += static_cast<uint64_t>(file.st_blocks) * kStatBlock;
  }
  if (error) return Error{fmt::format("cannot list {}: {}", data, error.message())};
  return bytes;
}

}  // namespace safegate::bench
