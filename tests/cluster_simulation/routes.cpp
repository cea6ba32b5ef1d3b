#include "cluster_simulation/routes.h"

namespace safegate::simulation {

Setup cluster_setup(SimulationContext& sim) {
  auto graph = std::make_shared<config::Graph>();
  const auto add = [&](const std::string& name, config::Role role, const std::string& type) -> config::Component& {
    return graph->components[name] = {name, name, role, type};
  };
  const auto add_input = [&](const std::string& name, std::vector<std::string> to) {
    add(name, config::Role::input, name == config::kHttpSafe ? name : "http").onward = {{.to = std::move(to)}};
  };
  const auto add_output = [&](const std::string& name) -> config::Component& {
    auto settings = std::make_shared<FakeOutputSettings>();
    settings->follows_delivery = name == config::kForward || name == config::kCallback;
    settings->origin = "http://" + name;
    settings->policy = {.max = 3, .interval = sim.one_of<Duration>({10ms, 200ms, 1s}), .backoff = Backoff::fixed};
    config::Component& output = add(name, config::Role::output, settings->follows_delivery ? name : "http");
    output.category = config::OutputCategory::sender;
    output.settings = settings;
    return output;
  };
  add_input("single", {"guarded"});
  add_input("fan-out", {"guarded", "plain"});
  add_input("chain", {"first"});
  add_input("sequence", {"ordered"});
  add_input("throttle", {"limited"});
  add_input("http-safe", {"forward"});
  add_output("guarded").on_failure = {{.to = {"fallback"}}};
  add_output("first").onward = {{.to = {"plain", sim.one_of({"limited", "ordered", "guarded"})}}};
  add_output("ordered").ordered = true;
  for (const char* name : {"plain", "fallback", "limited", "forward", "callback"}) add_output(name);

  Setup setup{graph};
  setup.destinations.by_origin[std::string(kLimitedOrigin)] =
      engine::DestinationLimits{.concurrency = sim.one_of({1U, 2U}), .states_concurrency = true};
  return setup;
}

}  // namespace safegate::simulation
