// The schedulers under crowds of messages, in the simulated world. Its usual rules are checked meanwhile.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "simulation/random_setup.h"
#include "simulation/seeds.h"
#include "simulation/simulated_process.h"

namespace safegate::simulation {
namespace {

constexpr uint64_t kCrowdSeeds = 12;
constexpr const char* kSharedHost = kOrigins[0];

// A gateway with only `forward`, whose receivers answer each copy after the time that `latency` gives.
class Crowd {
 public:
  Crowd(uint64_t seed, const engine::DestinationLimits& limits) : sim(seed, false, coverage_) {
    auto graph = std::make_shared<config::Graph>();
    auto settings = std::make_shared<FakeOutputSettings>();
    settings->follows_delivery = true;
    const std::string input(config::kHttpSafe), output(config::kForward);
    graph->components[input] = {.name = input, .role = config::Role::input, .onward = {{.to = {output}}}};
    graph->components[output] = {.name = output, .type = output, .settings = settings};
    setup_ = {graph, {limits}};
    network_.script = [this](const Copy& copy) {
      sent.emplace_back(copy.owner, sim.now);
      return FakeNetwork::PlannedOutcome{outcome, latency(copy)};
    };
    const auto shards = static_cast<uint32_t>(1 + sim.below(3));
    process.emplace(sim, disk_, nullptr, checker_, network_, setup_, shards, shards, 4096);
  }
  ~Crowd() { EXPECT_EQ(sim.fault, ""); }

  void submit(int count, const engine::EnqueueOptions& options, const std::string& origin = kSharedHost,
              size_t size = 10) {
    auto content =
        std::make_shared<Content>(Content{.arrival = {std::string(config::kHttpSafe)}, .body = std::string(size, 'x')});
    content->delivery = DeliveryInstructions{.target = origin, .origin = origin};
    while (count-- > 0) process->submit(content, options, {});
  }

  void run_for(Duration duration) {
    for (const Instant end = sim.now + duration; sim.now < end && sim.fault.empty(); sim.now += 5us) {
      if (process->turn()) continue;
      sim.now = std::clamp(std::min(sim.next_event(), process->next_timer()), sim.now, end);
      while (sim.next_event() <= sim.now) sim.run_next_event();
    }
  }

  SimulationContext sim;
  std::function<Duration(const Copy&)> latency = [](const Copy&) { return 100ms; };
  engine::Outcome outcome{.status = 200};
  std::vector<std::pair<Owner, Instant>> sent;

 private:
  CoverageCounts coverage_;
  FakeDisk disk_;
  InvariantChecker checker_{sim, disk_};
  FakeNetwork network_{sim};
  Setup setup_;

 public:
  std::optional<SimulatedProcess> process;
};

class Fairness : public testing::Test {
  void SetUp() override { prepare_for_seeds(); }
};

TEST_F(Fairness, TurnsGoRoundSendersAndThenTheirFlows) {
  const engine::DestinationLimits kLimits[] = {{.concurrency = 1}, {.concurrency = 8}, {.spacing = 100ms}};
  for (uint64_t seed = 1; seed <= kCrowdSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Crowd crowd(seed, kLimits[seed % std::size(kLimits)]);
    crowd.submit(100, {.owner = {"many", "large"}});
    for (int flow = 0; flow < 20; ++flow) crowd.submit(10, {.owner = {"many", std::to_string(flow)}});
    crowd.submit(120, {.owner = {"one", ""}});
    while (crowd.sent.size() < 160 && crowd.sim.fault.empty()) crowd.run_for(100ms);

    std::map<std::string, int> by_sender, by_flow;
    for (size_t i = 40; i < 160 && i < crowd.sent.size(); ++i) {
      ++by_sender[crowd.sent[i].first.sender];
      ++by_flow[crowd.sent[i].first.flow];
    }
    EXPECT_NEAR(by_sender["one"], 60, 15);
    by_flow.erase("");
    EXPECT_EQ(by_flow.size(), 21U);
    for (const auto& [flow, turns] : by_flow) EXPECT_NEAR(turns, 3, 2) << flow;
  }
}

TEST_F(Fairness, AFlowThatHangsLeavesRoomAtItsHost) {
  for (uint64_t seed = 1; seed <= kCrowdSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Crowd crowd(seed, {.concurrency = 32});
    crowd.latency = [](const Copy& copy) -> Duration { return copy.owner.flow == "hangs" ? Duration(1min) : 10ms; };
    crowd.submit(100, {.owner = {"", "hangs"}});
    crowd.run_for(5s);
    const size_t hanging = crowd.sent.size();
    EXPECT_GE(hanging, 28U);

    crowd.submit(50, {.owner = {"", "works"}});
    crowd.run_for(10s);
    EXPECT_EQ(crowd.sent.size(), hanging + 50);
  }
}

TEST_F(Fairness, LargeMessagesThatHangStayWithinTheBudgetAndHoldUpNoOtherLane) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    SCOPED_TRACE(seed);
    Crowd crowd(seed, {});
    crowd.latency = [](const Copy& copy) -> Duration { return copy.owner.flow.empty() ? Duration(1min) : 10ms; };
    for (int host = 0; host < 700; ++host) crowd.submit(1, {}, fmt::format("http://{}", host), kMiB);
    crowd.run_for(5s);
    const size_t hanging = crowd.sent.size();

    crowd.submit(1, {.delay = 1s, .owner = {"", "small"}});
    crowd.submit(1, {.delay = 1s, .owner = {"other", "large"}}, kSharedHost, kMiB);
    crowd.run_for(1500ms);
    EXPECT_LT(hanging, 700U);
    EXPECT_EQ(crowd.sent.size(), hanging + 2);
  }
}

TEST_F(Fairness, AnAttemptThatIsDroppedForOthersUsesNoRetryAndBacksOff) {
  Crowd crowd(1, {});
  crowd.outcome = {.kind = engine::Outcome::Kind::postponed, .timed_out = true};
  crowd.submit(1, {});
  crowd.run_for(20s);
  EXPECT_GT(crowd.sent.size(), 10U);
  EXPECT_LT(crowd.sent.size(), 21U);
}

TEST_F(Fairness, ALaneWithNothingDueLeavesMemoryAndComesBackInTime) {
  for (uint64_t seed = 1; seed <= kCrowdSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Crowd crowd(seed, {});
    const Instant due = crowd.sim.now + 1h;
    for (int flow = 0; flow < 50; ++flow)
      crowd.submit(2, {.delay = 1h + flow * 1s, .owner = {"", std::to_string(flow)}});
    crowd.run_for(1s);
    EXPECT_EQ(crowd.process->lanes_in_memory(), 0U);

    crowd.run_for(2h);
    EXPECT_EQ(crowd.sent.size(), 100U);
    for (const auto& [owner, time] : crowd.sent) EXPECT_LT(time, due + std::stoi(owner.flow) * 1s + 500ms);
    crowd.process->check_that_nothing_is_held();
  }
}

}  // namespace
}  // namespace safegate::simulation
