#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "bench/compared_server.h"
#include "bench/gateway.h"
#include "bench/peak_memory.h"
#include "bench/scenarios.h"
#include "bench/webhook_paths.h"

namespace safegate::bench {
namespace {

constexpr const char* kWebhooksInput = R"(
[sender.shop]
token = "the-token-of-the-shop"
inputs = ["hooks"]

[input.hooks]
type = "webhooks"
targets = { allow = ["127.0.0.1"] }
)";
constexpr const char* kAsShop = "Authorization: Bearer the-token-of-the-shop\r\nContent-Type: application/json\r\n";
constexpr const char* kWholeHistory = "storage.history_size = \"100GiB\"\n";

constexpr uint64_t kAttemptsInPage = 50;
// The pages are those of the first few applications. Each gets a little more than a page of messages, at even steps,
// so that its page reaches back through most of the run.
constexpr uint64_t kPagedApplications = 5;
constexpr uint64_t kPagedMessages = kPagedApplications * (kAttemptsInPage + 5);
constexpr double kMostWebhooksMib = 128;

// Runs one case on gateways of its own. The keys of its figures start with the case's name.
class WebhookCase {
 public:
  WebhookCase(const WebhooksOptions& options, std::string name, Testbed& testbed, Scorecard& card)
      : options_(options), name_(std::move(name)), testbed_(testbed), card_(card) {}

  Status compare_with_plain(uint64_t endpoints, double min_ratio) {
    const uint64_t applications = scaled(1000, 1);
    Workload workload = webhook_workload(kKiB, endpoints);
    workload.application_of = [applications](uint64_t message) { return message % applications; };
    const auto prepare = [&](Gateway& gateway, Traffic& traffic) -> Status {
      BENCH_TRY(create_applications(gateway, workload, applications));
      return create_endpoints(gateway, traffic, applications);
    };
    ComparedServer plain, hooks;
    for (uint64_t round = 1; round <= options_.rounds; ++round) {
      step(fmt::format("round {} of {}", round, options_.rounds));
      BENCH_TRY(plain.safegate_round(testbed_, testbed_.workload(), card_));
      BENCH_TRY(hooks.safegate_round(testbed_, workload, card_, kWebhooksInput, prepare));
    }

    const auto score = [&](const std::string& side, const TrafficSample& sample) {
      card_.figure(key(side + "_per_second"), label(side + ", delivered a second"), sample.delivered_per_second);
      card_.figure(key(side + "_cpu_per_delivery_us"), label(side + ", CPU per delivery, us"),
                   sample.cpu_us_per_message);
    };
    score("plain", plain.middle());
    score("webhooks", hooks.middle());
    card_.figure(key("delivered_per_accepted"), label("webhooks, delivered / accepted"),
                 hooks.delivered_per_accepted());
    card_.figure(key("cpu_ratio"), label("CPU per delivery, webhooks / plain"),
                 quotient(hooks.middle().cpu_us_per_message, plain.middle().cpu_us_per_message));
    card_.at_least(key("ratio"), label("rate, webhooks / plain"),
                   quotient(hooks.middle().delivered_per_second, plain.middle().delivered_per_second), min_ratio);
    return Ok{};
  }

  Status size() {
    Workload workload = webhook_workload(128, 3);
    const uint64_t applications = scaled(100'000, 2 * kPagedApplications);
    const uint64_t attempts = scaled(10'000'000, 2 * kPagedMessages * workload.endpoints);
    const uint64_t messages = (attempts + workload.endpoints - 1) / workload.endpoints;
    workload.application_of = [applications, interval = messages / kPagedMessages](uint64_t message) {
      if (message % interval == 0) return message / interval % kPagedApplications;
      return kPagedApplications + (message - message / interval) % (applications - kPagedApplications);
    };
    const auto created = Traffic::create(testbed_.runner(), workload);
    if (!created) return created.error();
    Traffic& traffic = **created;
    const auto started = Gateway::start(testbed_, std::string(kWholeHistory) + kWebhooksInput);
    if (!started) return started.error();
    Gateway& gateway = **started;

    BENCH_TRY(fill(gateway, traffic, applications, messages));
    BENCH_TRY(score_resting_memory(gateway, "memory_mib", "RssAnon with " + grouped(attempts) + " attempts, MiB"));
    const Result<uint64_t> disk = gateway.disk_bytes();
    if (!disk) return disk.error();
    card_.figure(key("disk_mib"), label("the data folder, MiB"), quotient(*disk, kMiB));

    step("restarting after a kill");
    const Result<Duration> ready = gateway.restart();
    if (!ready) return ready.error();
    card_.at_most(key("ready_ms"), label("ready after a kill and restart, ms"), milliseconds(*ready), 1000);
    BENCH_TRY(score_pages(gateway, workload));
    BENCH_TRY(
        score_resting_memory(gateway, "memory_after_restart_mib", "RssAnon after the restart and the pages, MiB"));
    card_.account(traffic.delivery_counts());
    return Ok{};
  }

 private:
  void step(const std::string& text) { testbed_.runner().step(label(text)); }
  std::string label(const std::string& text) const { return name_ + ": " + text; }
  std::string key(const std::string& figure) const { return name_ + "_" + figure; }
  uint64_t scaled(uint64_t count, uint64_t least) const {
    return std::max<uint64_t>(least, std::llround(count * options_.scale));
  }

  static Workload webhook_workload(uint64_t payload_size, uint64_t endpoints) {
    Workload workload;
    workload.protocol = Protocol::webhooks;
    workload.path = "/in/hooks/api/v1/app";
    workload.headers = kAsShop;
    workload.sizes.shares = {{payload_size, 1}};
    workload.endpoints = endpoints;
    workload.target_path.clear();
    return workload;
  }

  static Status create_applications(Gateway& gateway, const Workload& workload, uint64_t applications) {
    return gateway.post_each({gateway.intake(), kAsShop}, applications, [&](uint64_t application) {
      return Gateway::Post{workload.path, fmt::format(R"({{"name":"Customer {}","uid":"{}"}})", application,
                                                      application_uid(application))};
    });
  }

  static Status create_endpoints(Gateway& gateway, Traffic& traffic, uint64_t applications) {
    const Workload& workload = traffic.workload();
    return gateway.post_each({gateway.intake(), kAsShop}, applications * workload.endpoints, [&](uint64_t number) {
      const uint64_t application = number % applications, endpoint = number / applications;
      const std::string url = traffic.target().endpoint().origin() + endpoint_path(application, endpoint);
      return Gateway::Post{application_path(workload, application) + "/endpoint",
                           fmt::format(R"({{"url":"{}","uid":"hook-{}"}})", url, endpoint)};
    });
  }

  Status fill(Gateway& gateway, Traffic& traffic, uint64_t applications, uint64_t messages) {
    const PeakMemory memory(testbed_.runner().loop(), gateway.process());
    Instant began = now();
    const auto score_rate = [&](const std::string& things, const char* verb, uint64_t count) {
      card_.figure(key(things + "_per_second"), label(fmt::format("{} {}, {} a second", grouped(count), things, verb)),
                   quotient(count, seconds(now() - began)));
      began = now();
    };
    step("creating applications");
    BENCH_TRY(create_applications(gateway, traffic.workload(), applications));
    score_rate("applications", "created", applications);
    step("creating endpoints");
    BENCH_TRY(create_endpoints(gateway, traffic, applications));
    score_rate("endpoints", "created", applications * traffic.workload().endpoints);
    step("sending " + grouped(messages) + " messages");
    BENCH_TRY(traffic.send(gateway.intake(), options_.testbed.connections, messages));
    BENCH_TRY(testbed_.wind_down(traffic));
    score_rate("messages", "delivered", messages);
    traffic.drop_senders();
    BENCH_TRY(gateway.counts_once_down_to(0));
    card_.figure(key("peak_memory_mib"), label("peak RssAnon, MiB"), memory.mib());
    return Ok{};
  }

  // Each page is of another endpoint, so that no call finds what the one before it has read.
  Status score_pages(Gateway& gateway, const Workload& workload) {
    Duration slowest{};
    for (uint64_t application = 0; application < kPagedApplications; ++application) {
      const std::string path =
          fmt::format("{}/attempt/endpoint/hook-0?limit={}", application_path(workload, application), kAttemptsInPage);
      const Result<nlohmann::json> page = gateway.call_for_json({gateway.intake(), kAsShop}, "GET", path);
      if (!page) return page.error();
      const size_t listed = page->contains("data") ? page->at("data").size() : 0;
      if (listed != kAttemptsInPage) return Error{fmt::format("GET {} listed {} attempts", path, listed)};
      slowest = std::max(slowest, gateway.last_call());
    }
    card_.at_most(key("page_ms"),
                  label(fmt::format("a page of {} attempts, slowest of {}, ms", kAttemptsInPage, kPagedApplications)),
                  milliseconds(slowest), 20);
    return Ok{};
  }

  Status score_resting_memory(const Gateway& gateway, const std::string& figure, const std::string& text) {
    BENCH_TRY(testbed_.runner().pause(1s));
    const Result<uint64_t> bytes = gateway.process().anonymous_bytes();
    if (!bytes) return bytes.error();
    card_.at_most(key(figure), label(text), quotient(*bytes, kMiB), kMostWebhooksMib);
    return Ok{};
  }

  const WebhooksOptions& options_;
  std::string name_;
  Testbed& testbed_;
  Scorecard& card_;
};

struct NamedWebhookCase {
  const char* name;
  Status (*run)(WebhookCase&);
};

constexpr NamedWebhookCase kWebhookCases[] = {
    {"one", [](WebhookCase& one) { return one.compare_with_plain(1, 0.7); }},
    {"ten", [](WebhookCase& one) { return one.compare_with_plain(10, 1); }},
    {"size", [](WebhookCase& one) { return one.size(); }},
};

}  // namespace

std::vector<std::string> webhook_case_names() {
  std::vector<std::string> names;
  for (const NamedWebhookCase& named : kWebhookCases) names.emplace_back(named.name);
  return names;
}

Result<Report> webhooks(const WebhooksOptions& options) {
  Testbed testbed(options.testbed);
  Scorecard card("webhooks", fmt::format("{:g}% of the full numbers; {}", options.scale * 100, testbed.setting()));
  for (const auto& [name, run] : kWebhookCases) {
    if (!options.only.empty() && !options.only.contains(name)) continue;
    WebhookCase one(options, name, testbed, card);
    if (const Status ran = run(one); !ran) return Error{fmt::format("{}: {}", name, ran.error().message)};
  }
  return testbed.report(card);
}

}  // namespace safegate::bench
