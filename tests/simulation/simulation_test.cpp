// The real engine and schedulers in a simulated world.
//
//   SIMULATION_SEED=17 simulation_tests        replays one seed, and prints what happened
//   SIMULATION_SEEDS=100000 simulation_tests   tries more seeds than usual
#include <gtest/gtest.h>

#include "simulation/seeds.h"
#include "simulation/world.h"

namespace safegate::simulation {
namespace {

class Simulation : public testing::Test {
  void SetUp() override { prepare_for_seeds(); }
};

// The checks prove nothing unless the seeds reach the hard cases.
void try_seeds(uint64_t seeds, Options options, std::initializer_list<const char*> hard_cases) {
  CoverageCounts coverage;
  if (const std::optional<uint64_t> seed = number_in("SIMULATION_SEED")) {
    options.with_trace_text = true;
    const Report report = simulate(*seed, options, coverage);
    std::fputs(report.trace_text.c_str(), stdout);
    ASSERT_EQ(report.fault, "");
    return;
  }
  int faults = 0;
  for (uint64_t seed = 1; seed <= number_in("SIMULATION_SEEDS").value_or(seeds) && faults < 5; ++seed) {
    how_to_replay = fmt::format("Replay it with SIMULATION_SEED={}\n", seed);
    const Report report = simulate(seed, options, coverage);
    if (report.fault.empty()) continue;
    ++faults;
    ADD_FAILURE() << report.fault << ". " << how_to_replay;
  }
  if (faults > 0) return;
  for (const char* covered : hard_cases) EXPECT_GT(coverage[covered], 0u) << covered;
}

TEST_F(Simulation, KeepsEveryPromise) {
  try_seeds(2500, {},
            {"a batch behind another",
             "a batch behind one that failed",
             "a callback",
             "a copy whose output was removed",
             "a crash that cut off an attempt",
             "a damaged copy",
             "a failed commit",
             "a filter's result",
             "a loop",
             "a refused message",
             "a start on fewer shards",
             "an output that stopped itself",
             "an operator's step that won against the scheduler's",
             "an ordered output with several stores",
             "an expiry",
             "an expiry at forward",
             "a line for a key",
             "a line for a key at an ordered output",
             "a repeat",
             "another request under a dedup key",
             "a dedup key that was free again",
             "a destination at its full rate",
             "a probe of an output",
             "a probe of a destination",
             "a copy that an open breaker passed on",
             "a copy that waited at a paused destination",
             "a copy that waited in a paused flow",
             "a probe of a flow",
             "a paused flow at an ordered output",
             "a parked lane that came due",
             "an attempt that let go of its body"});
}

TEST_F(Simulation, RealStoresAnswerAsTheSimulatedOnesDo) {
  try_seeds(60, {.with_real_stores = true},
            {"a line in a real store", "a repeat in a real store", "a real store that was reopened with work",
             "a parked lane that came due"});
}

TEST_F(Simulation, ASeedReplaysExactly) {
  CoverageCounts coverage;
  const Options options{.with_trace_text = true};
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    const std::string trace_text = simulate(seed, options, coverage).trace_text;
    ASSERT_EQ(simulate(seed, options, coverage).trace_text, trace_text);
    ASSERT_NE(simulate(seed + 1, options, coverage).trace_text, trace_text);
  }
}

}  // namespace
}  // namespace safegate::simulation
