#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "bench/compared_server.h"
#include "bench/gateway.h"
#include "bench/peak_memory.h"
#include "bench/scenarios.h"
#include "bench/stalling_peers.h"

namespace safegate::bench {
namespace {

using Stall = StallingTargets::Stall;

constexpr double kMostLateMs = 50;
constexpr double kDefaultMaxBufferedMib = 256;
constexpr uint64_t kLargeBodyConnections = 32;

constexpr const char* kTwoSenders = R"(
sender.healthy.token = "the-token-of-the-healthy-sender"
sender.neighbour.token = "the-token-of-the-neighbour"
)";
constexpr const char* kAsHealthySender = "X-SAFE-Token: the-token-of-the-healthy-sender\r\n";
constexpr const char* kAsNeighbour = "X-SAFE-Token: the-token-of-the-neighbour\r\n";

// History is full within the warm-up, so that a gateway's earlier and later rates both include the cost of trimming it.
constexpr const char* kShortHistory = "storage.history_size = \"16MiB\"\n";
constexpr const char* kBreakersThatStayOpen = "destination.default.breaker = { failures = 1, cooldown = \"24h\" }\n";

// Runs one case on a gateway of its own. The keys of its figures start with the case's name.
class NeighbourCase {
 public:
  NeighbourCase(const NeighboursOptions& options, std::string name, Testbed& testbed, Scorecard& card)
      : options_(options), name_(std::move(name)), testbed_(testbed), card_(card) {}

  Status stalling_targets(Stall stall) {
    const uint64_t count = scaled(1000);
    Workload workload = neighbours_workload(stall == Stall::within_answer ? 100 : kMiB);
    workload.destinations = count;
    workload.callbacks = stall == Stall::within_answer;
    BENCH_TRY(start("", workload, Traffic::TargetIs::down));
    const auto targets = StallingTargets::listen(loop(), neighbour_->target().endpoint().port(), stall);
    if (!targets) return targets.error();

    const PeakMemory memory(loop(), gateway_->process());
    BENCH_TRY(send_as_neighbour(count, kLargeBodyConnections));
    BENCH_TRY(await_standstill([&] { return (*targets)->reached() + (*targets)->bytes_moved(); }));
    BENCH_TRY(time_healthy_sender(""));
    card_.figure(key("reached"), label("of " + grouped(count) + " targets, connected to"), (*targets)->reached());
    if (workload.callbacks)
      card_.figure(key("cut_short"), label("answers that the gateway cut short"),
                   neighbour_->delivery_counts().called_back);
    card_.figure(key("peak_memory_mib"), label("peak RssAnon, MiB"), memory.mib());
    return account_backlog();
  }

  Status flood(uint64_t body_size, uint64_t connections) {
    BENCH_TRY(start(kTwoSenders, neighbours_workload(body_size, kAsNeighbour)));
    const PeakMemory memory(loop(), gateway_->process());
    neighbour_->start(gateway_->intake(), {.connections = connections});
    BENCH_TRY(neighbour_->pause(1s));
    BENCH_TRY(time_healthy_sender(kAsHealthySender));
    card_.figure(key("neighbour_per_second"), label("the flood, accepted a second"),
                 quotient(neighbour_->delivery_counts().accepted, seconds(now() - neighbour_->load().started())));
    score_buffered(memory);
    BENCH_TRY(testbed_.wind_down(*neighbour_));
    card_.account(neighbour_->delivery_counts());
    return Ok{};
  }

  Status stalled_uploads() {
    const uint64_t count = scaled(10'000);
    BENCH_TRY(start("", neighbours_workload(kMiB)));
    const net::Address intake{*gateway_->intake()->ip, gateway_->intake()->port};
    RequestHeaders headers(neighbour_->workload(), neighbour_->target().endpoint(), nullptr);
    StalledUploads uploads(loop(), intake, Workload::kHttpSafePath, headers.of({}, {}));

    const PeakMemory memory(loop(), gateway_->process());
    step("starting the uploads");
    while (uploads.started() < count) {
      BENCH_TRY(uploads.add());
      // The pauses let the gateway accept the connections before its listener's backlog overflows.
      if (uploads.started() % 100 == 0) BENCH_TRY(testbed_.runner().pause(10ms));
    }
    BENCH_TRY(await_standstill([&] { return uploads.bytes_moved(); }));
    BENCH_TRY(time_healthy_sender(""));
    card_.figure(key("still_open"), label("of " + grouped(count) + " uploads, open at the end"), uploads.still_open());
    score_buffered(memory);
    return Ok{};
  }

  Status paused_flows() {
    Workload workload = neighbours_workload(100, kAsNeighbour);
    workload.flows = scaled(100'000);
    BENCH_TRY(start(std::string(kTwoSenders) + kShortHistory, workload));
    return compare_with_alone([&]() -> Status {
      step("pausing");
      const Instant began = now();
      BENCH_TRY(gateway_->post_each(gateway_->admin(), workload.flows, [](uint64_t flow) {
        const nlohmann::json body{{"sender", "neighbour"}, {"flow", std::to_string(flow)}};
        return Gateway::Post{"/api/flows/pause", body.dump()};
      }));
      card_.figure(key("pauses_per_second"), label("flows paused a second"),
                   quotient(workload.flows, seconds(now() - began)));
      return send_as_neighbour(workload.flows, options_.testbed.connections);
    });
  }

  Status broken_flows() {
    Workload workload = neighbours_workload(100, kAsNeighbour);
    workload.flows = scaled(100'000);
    workload.fail_share = 1;
    workload.retry_interval = 100ms;
    BENCH_TRY(start(std::string(kTwoSenders) + kShortHistory + kBreakersThatStayOpen, workload));
    const TrafficState& broken = neighbour_->traffic_state();
    BENCH_TRY(compare_with_alone([&]() -> Status {
      BENCH_TRY(send_as_neighbour(workload.flows, options_.testbed.connections));
      return neighbour_->until([&] {
        return broken.failed_attempts >= workload.flows ||
               now() > std::max(broken.last_accept, broken.last_progress) + options_.testbed.settle;
      });
    }));
    // Fewer attempts would mean that a breaker stopped another flow, and more that one did not open.
    card_.at_most(key("stray_attempts"), label("attempts more or fewer than one a flow"),
                  std::abs(static_cast<double>(broken.failed_attempts) - static_cast<double>(workload.flows)), 0);
    return Ok{};
  }

  // `spread` is the workload's number of destinations or of flows, and `list` is the API's list of the same.
  Status delayed_messages(uint64_t Workload::*spread, const std::string& list) {
    const uint64_t count = scaled(1'000'000);
    const bool is_named = spread == &Workload::flows;
    Workload workload = neighbours_workload(100, std::string(is_named ? kAsNeighbour : "") + "X-SAFE-Delay: 365d\r\n");
    workload.*spread = count;
    BENCH_TRY(start(is_named ? kTwoSenders : "", workload));
    BENCH_TRY(send_as_neighbour(count, options_.testbed.connections));
    BENCH_TRY(score_resting_memory("memory_mib", "RssAnon with " + grouped(count) + ", MiB"));

    step("restarting after a kill");
    const Result<Duration> ready = gateway_->restart();
    if (!ready) return ready.error();
    card_.at_most(key("ready_ms"), label("ready after a kill and restart, ms"), milliseconds(*ready), 1000);

    Duration slowest{};
    for (int call = 0; call < 5; ++call) {
      const Result<nlohmann::json> page = gateway_->api("GET", list);
      if (!page) return page.error();
      if (page->empty()) return Error{fmt::format("GET {} listed nothing", list)};
      slowest = std::max(slowest, gateway_->last_call());
    }
    card_.at_most(key("page_ms"), label("a page of the list, slowest of 5, ms"), milliseconds(slowest), 50);
    BENCH_TRY(score_resting_memory("memory_after_restart_mib", "RssAnon after the restart and the pages, MiB"));
    return account_backlog();
  }

  Status named_traffic() {
    Workload workload = testbed_.workload();
    workload.headers = kAsHealthySender;
    workload.flows = scaled(1000);
    ComparedServer plain, named;
    for (uint64_t round = 1; round <= options_.rounds; ++round) {
      step(fmt::format("round {} of {}", round, options_.rounds));
      BENCH_TRY(plain.safegate_round(testbed_, testbed_.workload(), card_));
      BENCH_TRY(named.safegate_round(testbed_, workload, card_, kTwoSenders));
    }
    score_rates("plain", plain.middle(), "flows", named.middle());
    return Ok{};
  }

 private:
  net::Loop& loop() { return testbed_.runner().loop(); }
  void step(const std::string& text) { testbed_.runner().step(label(text)); }
  std::string label(const std::string& text) const { return name_ + ": " + text; }
  std::string key(const std::string& figure) const { return name_ + "_" + figure; }
  uint64_t scaled(uint64_t count) const { return std::max<uint64_t>(2, std::llround(count * options_.scale)); }

  static Workload neighbours_workload(uint64_t body_size, std::string headers = {}) {
    Workload workload;
    workload.sizes.shares = {{body_size, 1}};
    workload.headers = std::move(headers);
    workload.retries = kEndlessRetries;
    return workload;
  }

  Status start(const std::string& configuration, const Workload& neighbours,
               Traffic::TargetIs state = Traffic::TargetIs::up) {
    auto traffic = Traffic::create(testbed_.runner(), neighbours, state);
    if (!traffic) return traffic.error();
    neighbour_ = std::move(*traffic);
    auto gateway = Gateway::start(testbed_, configuration);
    if (!gateway) return gateway.error();
    gateway_ = std::move(*gateway);
    return Ok{};
  }

  Status send_as_neighbour(uint64_t messages, uint64_t connections) {
    step("sending " + grouped(messages) + " messages");
    BENCH_TRY(neighbour_->send(gateway_->intake(), connections, messages));
    neighbour_->drop_senders();
    return Ok{};
  }

  // Waits until `progress` has stood still for half a second. A gateway that keeps dropping and retrying the stalled
  // exchanges never lets it, so the wait also ends after five seconds.
  Status await_standstill(const std::function<uint64_t()>& progress) {
    const Instant limit = now() + 5s;
    for (uint64_t before = UINT64_MAX; progress() != before && now() < limit;) {
      before = progress();
      BENCH_TRY(testbed_.runner().pause(500ms));
    }
    return Ok{};
  }

  // There is no warm-up, since the wait of a sender that is new to a crowded gateway is part of what is measured.
  Status time_healthy_sender(const std::string& headers) {
    step("the healthy sender");
    Workload workload = testbed_.workload();
    workload.headers = headers;
    workload.retry_interval = 100ms;
    workload.fail_share = 0.1;
    workload.times_attempts = true;
    const auto created = Traffic::create(testbed_.runner(), workload);
    if (!created) return created.error();
    Traffic& healthy = **created;
    healthy.start(gateway_->intake(), {.connections = options_.testbed.connections, .rate = options_.rate});
    BENCH_TRY(healthy.pause(options_.testbed.duration));
    BENCH_TRY(testbed_.wind_down(healthy));
    card_.account(healthy.delivery_counts());

    const TrafficState& state = healthy.traffic_state();
    const DeliveryCounts& counts = healthy.delivery_counts();
    // A message that never arrived must not improve a percentile, so it counts as late by the time that it was awaited.
    const auto score = [&](const char* figure, const char* text, Histogram times, uint64_t never_arrived) {
      for (uint64_t i = 0; i < never_arrived; ++i) times.record(options_.testbed.settle);
      card_.at_most(key(figure), label(text), milliseconds(times.percentile(99)), kMostLateMs);
    };
    score("accept_p99_ms", "time to the 204, p99, ms", state.to_accept, 0);
    score("first_attempt_p99_ms", "lateness of first attempts, p99, ms", state.to_first_attempt, counts.missing);
    score("retry_p99_ms", "lateness of retries, p99, ms", state.retry_lateness, counts.missing);
    card_.at_most(key("undelivered"), label("healthy messages refused or not delivered"),
                  counts.unacknowledged() + counts.missing, 0);
    return Ok{};
  }

  Result<TrafficSample> healthy_senders_peak() {
    step("the healthy sender");
    Workload workload = testbed_.workload();
    workload.headers = kAsHealthySender;
    const auto healthy = Traffic::create(testbed_.runner(), workload);
    if (!healthy) return healthy.error();
    Result<TrafficSample> sample =
        testbed_.measure(**healthy, gateway_->intake(), gateway_->process(), static_cast<int>(options_.rounds));
    card_.account((*healthy)->delivery_counts());
    return sample;
  }

  Status compare_with_alone(const std::function<Status()>& add_neighbours) {
    const Result<TrafficSample> alone = healthy_senders_peak();
    if (!alone) return alone.error();
    BENCH_TRY(add_neighbours());
    const Result<TrafficSample> beside = healthy_senders_peak();
    if (!beside) return beside.error();
    score_rates("alone", *alone, "beside", *beside);
    card_.at_most(key("cpu_ratio"), label("CPU per message, beside / alone"),
                  quotient(beside->cpu_us_per_message, alone->cpu_us_per_message), 1.2);
    const Result<uint64_t> bytes = gateway_->process().anonymous_bytes();
    if (!bytes) return bytes.error();
    card_.figure(key("memory_mib"), label("RssAnon at the end, MiB"), quotient(*bytes, kMiB));
    return account_backlog();
  }

  void score_rates(const std::string& usual_side, const TrafficSample& usual, const std::string& other_side,
                   const TrafficSample& other) {
    const auto score = [&](const std::string& side, const TrafficSample& sample) {
      card_.figure(key(side + "_per_second"), label(side + ", delivered a second"), sample.delivered_per_second);
      card_.figure(key(side + "_cpu_per_message_us"), label(side + ", CPU per message, us"), sample.cpu_us_per_message);
    };
    score(usual_side, usual);
    score(other_side, other);
    card_.at_least(key("ratio"), label(fmt::format("rate, {} / {}", other_side, usual_side)),
                   quotient(other.delivered_per_second, usual.delivered_per_second), 0.9);
  }

  void score_buffered(const PeakMemory& memory) {
    card_.at_most(key("peak_memory_mib"), label("peak RssAnon, MiB"), memory.mib(), 1.2 * kDefaultMaxBufferedMib);
  }

  Status score_resting_memory(const std::string& figure, const std::string& text) {
    BENCH_TRY(testbed_.runner().pause(1s));
    const Result<uint64_t> bytes = gateway_->process().anonymous_bytes();
    if (!bytes) return bytes.error();
    card_.at_most(key(figure), label(text), quotient(*bytes, kMiB), 64);
    return Ok{};
  }

  // A neighbour's message ends only if the gateway cuts its answer short and calls back. Any other must be pending.
  Status account_backlog() {
    const uint64_t accepted = neighbour_->delivery_counts().accepted;
    const Result<Gateway::Counts> counts = gateway_->counts_once_down_to(accepted);
    if (!counts) return counts.error();
    const uint64_t found = counts->pending + neighbour_->delivery_counts().called_back;
    card_.account({.accepted = accepted, .missing = accepted - std::min(accepted, found)});
    return Ok{};
  }

  const NeighboursOptions& options_;
  std::string name_;
  Testbed& testbed_;
  Scorecard& card_;
  std::unique_ptr<Traffic> neighbour_;
  std::unique_ptr<Gateway> gateway_;  // Declared last, so that it ends while the harness still holds its targets' port.
};

struct NamedNeighbourCase {
  const char* name;
  Status (*run)(NeighbourCase&);
};

constexpr NamedNeighbourCase kNeighbourCases[] = {
    {"hanging", [](NeighbourCase& one) { return one.stalling_targets(Stall::before_answering); }},
    {"unread", [](NeighbourCase& one) { return one.stalling_targets(Stall::before_reading); }},
    {"answers", [](NeighbourCase& one) { return one.stalling_targets(Stall::within_answer); }},
    {"flood", [](NeighbourCase& one) { return one.flood(kKiB, 256); }},
    {"flood_1mib", [](NeighbourCase& one) { return one.flood(kMiB, kLargeBodyConnections); }},
    {"uploads", [](NeighbourCase& one) { return one.stalled_uploads(); }},
    {"paused", [](NeighbourCase& one) { return one.paused_flows(); }},
    {"broken", [](NeighbourCase& one) { return one.broken_flows(); }},
    {"destinations",
     [](NeighbourCase& one) { return one.delayed_messages(&Workload::destinations, "/api/destinations"); }},
    {"flows", [](NeighbourCase& one) { return one.delayed_messages(&Workload::flows, "/api/flows"); }},
    {"named", [](NeighbourCase& one) { return one.named_traffic(); }},
};

}  // namespace

std::vector<std::string> neighbour_case_names() {
  std::vector<std::string> names;
  for (const NamedNeighbourCase& named : kNeighbourCases) names.emplace_back(named.name);
  return names;
}

Result<Report> neighbours(const NeighboursOptions& options) {
  Testbed testbed(options.testbed);
  Scorecard card("neighbours", fmt::format("{:g}% of the full numbers; {}", options.scale * 100, testbed.setting()));
  for (const auto& [name, run] : kNeighbourCases) {
    if (!options.only.empty() && !options.only.contains(name)) continue;
    NeighbourCase one(options, name, testbed, card);
    if (const Status ran = run(one); !ran) return Error{fmt::format("{}: {}", name, ran.error().message)};
  }
  return testbed.report(card);
}

}  // namespace safegate::bench
