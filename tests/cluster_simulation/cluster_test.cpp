// Whole clusters in a simulated world: the real replicas, work stores, schedulers and writers around a fake broker.
//
//   SIMULATION_SEED=17 cluster_simulation_tests      replays one seed, and prints what happened
//   SIMULATION_SEEDS=5000 cluster_simulation_tests   tries more seeds than usual
#include <gtest/gtest.h>

#include "cluster_simulation/cluster_world.h"
#include "simulation/seeds.h"
#include "support/scratch_folder.h"

namespace safegate::simulation {
namespace {

constexpr uint64_t kClusterSeeds = 32;

TEST(SimulatedCluster, KeepsEveryPromise) {
  prepare_for_seeds();
  const test::ScratchFolder scratch;
  CoverageCounts coverage;
  const std::optional<uint64_t> only = number_in("SIMULATION_SEED");
  const uint64_t first = only.value_or(number_in("SIMULATION_FIRST_SEED").value_or(1));
  const uint64_t seeds = only ? 1 : number_in("SIMULATION_SEEDS").value_or(kClusterSeeds);
  for (uint64_t seed = first; seed < first + seeds; ++seed) {
    how_to_replay = fmt::format("Replay it with SIMULATION_SEED={}\n", seed);
    SimulationContext sim(seed, only.has_value(), coverage);
    simulate_cluster(sim, scratch.path());
    std::fputs(sim.trace_text.c_str(), stdout);
    if (!sim.fault.empty()) ADD_FAILURE() << sim.fault << ". " << how_to_replay;
    std::fflush(stdout);
  }
  if (seeds < kClusterSeeds) return;
  // The checks prove nothing unless the seeds reach the hard cases.
  for (const char* covered : {"a batch that came again",
                              "a callback",
                              "a changed document",
                              "a changed message",
                              "a commit that the disk refused",
                              "a deleted message",
                              "a fallback",
                              "a lost disk",
                              "a message behind another at an ordered output",
                              "a message behind another of its key",
                              "a message that was sent twice",
                              "a new epoch",
                              "a publish that outlived its session",
                              "a refused batch",
                              "a refused sender",
                              "a repeat under a dedup key",
                              "a restore from a snapshot",
                              "a revived message",
                              "an attempt under a lease",
                              "an erased stream",
                              "an offer",
                              "an operator's conflict",
                              "two replicas at one position"}) {
    EXPECT_GT(coverage[covered], 0U) << covered;
  }
}

TEST(SimulatedCluster, ASeedReplaysExactly) {
  prepare_for_seeds();
  const test::ScratchFolder scratch;
  const auto trace_of = [&](uint64_t seed) {
    CoverageCounts coverage;
    SimulationContext sim(seed, true, coverage);
    simulate_cluster(sim, scratch.path());
    return sim.trace_text;
  };
  for (uint64_t seed = 1; seed <= 2; ++seed) ASSERT_EQ(trace_of(seed), trace_of(seed));
}

}  // namespace
}  // namespace safegate::simulation
