#pragma once

#include <memory>

#include "config/graph.h"
#include "engine/destination.h"
#include "engine/intake.h"
#include "engine/output.h"
#include "simulation/simulation_context.h"

// Makes random graphs, limits and messages, all from the simulation's seed.
namespace safegate::simulation {

inline constexpr std::string_view kNamedInput = "in";
inline constexpr const char* kOrigins[] = {"http://x", "http://y", "http://z"};

// Every message of a flow states the same limits.
FlowLimits limits_of_flow(std::string_view flow);
std::vector<Owner> all_owners();

// The settings of a simulated output.
struct FakeOutputSettings final : engine::OutputSettings {
  std::string destination(const Copy& copy) const override {
    return follows_delivery ? copy.content->delivery.value().origin : origin;
  }
  RetryPolicy retry(const Copy& copy) const override {
    return copy.component == config::kForward ? copy.content->delivery.value().retry : policy;
  }

  bool follows_delivery = false;
  std::string origin;
  RetryPolicy policy;
};

// What a configuration file would give.
struct Setup {
  std::shared_ptr<const config::Graph> graph;
  engine::DestinationSettings destinations;
};

bool is_ordered(const Setup& setup, std::string_view output);

// Setups draw their components from one set of names, so that a reload keeps some, changes some and removes some. An
// output mostly stays as ordered as it was in `previous`, which may be null.
Setup random_setup(SimulationContext& sim, const config::Graph* previous);

std::string random_output_name(SimulationContext& sim);
std::string random_origin(SimulationContext& sim);
std::shared_ptr<Content> random_content(SimulationContext& sim);
// `percent` is the chance of an order key, and of an owner. Each of the other options has half that chance.
engine::EnqueueOptions random_options(SimulationContext& sim, unsigned percent);

}  // namespace safegate::simulation
