#include "simulation/random_setup.h"

#include "base/units.h"
#include "message/properties.h"

namespace safegate::simulation {
namespace {

using config::Component;
using config::Connector;

constexpr std::string_view kOutputNames[] = {"a", "b", "c", "d", "e"};

RetryPolicy random_retry(SimulationContext& sim) {
  return {.max = sim.one_of<int64_t>({0, 0, 1, 2, 4}),
          .interval = sim.one_of<Duration>({10ms, 300ms, 3s}),
          .backoff = sim.one_of({Backoff::fixed, Backoff::exponential}),
          .max_interval = sim.one_of<Duration>({1s, 8s})};
}

std::optional<config::BreakerSettings> random_breaker(SimulationContext& sim) {
  if (!sim.chance(25)) return std::nullopt;
  return config::BreakerSettings{sim.one_of({1U, 1U, 3U}), sim.one_of<Duration>({5ms, 200ms, 2s})};
}

engine::DestinationLimits random_limits(SimulationContext& sim, uint32_t concurrency) {
  return {concurrency, sim.one_of<Duration>({0ms, 0ms, 0ms, 0ms, 2ms, 50ms}), random_breaker(sim)};
}

class GraphMaker {
 public:
  GraphMaker(SimulationContext& sim, const config::Graph* previous) : sim_(sim), previous_(previous) {}

  config::Graph make() {
    graph_.max_sends = 2 + sim_.below(3);
    graph_.max_copies = 6 + sim_.below(12);
    for (const std::string_view name : kOutputNames) {
      if (outputs_.empty() || sim_.chance(85)) outputs_.emplace_back(name);
    }
    const std::vector<std::string> plain_outputs = outputs_;
    if (sim_.chance(60)) add_filter(outputs_.emplace_back("filter"));
    for (const std::string& name : plain_outputs) add_output(name);

    add(config::kHttpSafe, config::Role::input, "http-safe").onward = {{.to = {std::string(config::kForward)}}};
    add(kNamedInput, config::Role::input, "http").onward = connector(100, false);
    for (const char* name : {"r1", "r2"}) add(name, config::Role::input, "router").onward = connector(100, false);
    add_built_in(config::kCallback);
    Component& forward = add_built_in(config::kForward);
    forward.breaker = random_breaker(sim_);
    forward.onward = connector(15, false);
    forward.on_failure = connector(40, true);
    return std::move(graph_);
  }

 private:
  Component& add(std::string_view name, config::Role role, std::string_view type) {
    return graph_.components[std::string(name)] = {std::string(name), std::string(name), role, std::string(type)};
  }

  Component& add_built_in(std::string_view name) {
    auto plan = std::make_shared<FakeOutputSettings>();
    plan->follows_delivery = true;
    plan->policy = random_retry(sim_);
    Component& output = add(name, config::Role::output, name);
    output.settings = plan;
    return output;
  }

  void add_filter(const std::string& name) {
    const Component* before = previous_ ? previous_->find(name) : nullptr;
    Component& filter = add(name, config::Role::output, "script");
    filter.category = config::OutputCategory::filter;
    filter.settings = std::make_shared<FakeOutputSettings>();
    filter.ordered = before != nullptr ? before->ordered : sim_.chance(30);
    filter.onward = connector(100, false);
    filter.on_failure = connector(50, true);
  }

  void add_output(const std::string& name) {
    auto plan = std::make_shared<FakeOutputSettings>();
    const Component* before = previous_ ? previous_->find(name) : nullptr;
    const bool as_before = before != nullptr && sim_.chance(85);
    const char* type = sim_.one_of({"http", "http", "http", "http", "http", "sink", "router", "redirector"});
    Component& output = add(name, config::Role::output, as_before ? before->type : type);
    output.settings = plan;
    if (output.type == "redirector") output.onward = connector(100, false);
    if (output.type != "http") return;

    using Exhausted = config::WhenExhausted;
    plan->origin = sim_.chance(20) ? "" : random_origin(sim_);
    plan->policy = random_retry(sim_);
    if (sim_.chance(10)) plan->policy.max = RetryPolicy::kForever;
    output.ordered = as_before ? before->ordered : sim_.chance(40);
    output.breaker = random_breaker(sim_);
    output.concurrency = sim_.one_of({0, 0, 1, 2});
    output.retries_exceeded = sim_.one_of({Exhausted::error, Exhausted::error, Exhausted::stop, Exhausted::discard});
    output.onward = connector(30, false);
    output.on_failure = connector(60, true);
    if (sim_.chance(20)) {
      output.mode = config::Mode::out_in;
      output.on_reply = connector(70, false);
      output.resends = sim_.below(3);
      using Unanswered = config::WhenUnanswered;
      output.fail_action = sim_.one_of({Unanswered::error, Unanswered::start_over, Unanswered::stop});
    }
  }

  Connector connector(unsigned percent, bool of_failure) {
    static const config::Condition kRed{"http:header:colour", *Regex::compile("red")};
    static const config::Condition kRefused{std::string(kErrorCause), *Regex::compile("^transmission")};
    Connector rules;
    if (!sim_.chance(percent)) return rules;
    if (sim_.chance(30)) rules.push_back({{kRed}, names()});
    if (of_failure && sim_.chance(30)) rules.push_back({{kRefused}, names()});
    if (rules.empty() || sim_.chance(80)) rules.push_back({{}, names()});
    return rules;
  }

  std::vector<std::string> names() {
    std::vector<std::string> names(sim_.one_of({1, 1, 1, 2, 3}));
    for (std::string& name : names) {
      name = sim_.chance(5) ? std::string(config::kErrorQueue) : outputs_[sim_.below(outputs_.size())];
    }
    return names;
  }

  SimulationContext& sim_;
  const config::Graph* previous_;
  config::Graph graph_;
  std::vector<std::string> outputs_;
};

}  // namespace

FlowLimits limits_of_flow(std::string_view flow) { return {flow == "narrow" ? 1U : 0U, flow == "slow" ? 30ms : 0ms}; }

std::vector<Owner> all_owners() { return {{"", "narrow"}, {"shop", ""}, {"shop", "narrow"}, {"shop", "slow"}}; }

bool is_ordered(const Setup& setup, std::string_view output) {
  const config::Component* component = setup.graph->find(output);
  return component != nullptr && component->ordered;
}

Setup random_setup(SimulationContext& sim, const config::Graph* previous) {
  Setup setup{std::make_shared<config::Graph>(GraphMaker(sim, previous).make())};
  setup.destinations.defaults = random_limits(sim, sim.one_of({1, 2, 256}));
  const std::string origin = random_origin(sim);
  setup.destinations.by_origin[origin] = random_limits(sim, sim.one_of({1, 3}));
  return setup;
}

std::string random_output_name(SimulationContext& sim) {
  return std::string(sim.chance(20) ? config::kForward : kOutputNames[sim.below(std::size(kOutputNames))]);
}

std::string random_origin(SimulationContext& sim) { return kOrigins[sim.below(std::size(kOrigins))]; }

std::shared_ptr<Content> random_content(SimulationContext& sim) {
  auto content = std::make_shared<Content>();
  content->method = "POST";
  content->headers = sim.one_of({"Colour: red\r\n", "Colour: blue\r\n", ""});
  // A large body now and then runs into the limits on bytes.
  content->body.resize(sim.chance(2) ? 600 * kKiB : 10);
  content->arrival.input = sim.one_of({config::kHttpSafe, kNamedInput});
  if (content->arrival.input == kNamedInput) return content;
  DeliveryInstructions& delivery = content->delivery.emplace();
  delivery.target = delivery.origin = random_origin(sim);
  delivery.retry = random_retry(sim);
  if (sim.chance(60)) delivery.callback = delivery.callback_origin = random_origin(sim);
  return content;
}

engine::EnqueueOptions random_options(SimulationContext& sim, unsigned percent) {
  engine::EnqueueOptions enqueue_options;
  const uint64_t order_key = sim.chance(percent) ? sim.one_of({1, 1, 2}) : 0;
  if (order_key != 0) enqueue_options.order_key = std::to_string(order_key);
  if (sim.chance(percent)) enqueue_options.owner = all_owners()[sim.below(all_owners().size())];
  enqueue_options.flow_limits = limits_of_flow(enqueue_options.owner.flow);
  if (sim.chance(percent / 2)) enqueue_options.delay = sim.up_to(sim.one_of<Duration>({2ms, 200ms, 7s}));
  if (sim.chance(percent / 2)) enqueue_options.expires_in = sim.up_to(sim.one_of<Duration>({20ms, 1s, 8s}));
  if (sim.chance(percent / 2)) {
    enqueue_options.dedup =
        engine::DedupClaim{{order_key, sim.below(3)}, sim.one_of({1U, 1U, 1U, 2U}), sim.one_of<Duration>({20ms, 1h})};
  }
  return enqueue_options;
}

}  // namespace safegate::simulation
