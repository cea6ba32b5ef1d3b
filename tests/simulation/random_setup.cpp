#include "simulation/random_setup.h"

#include "base/units.h"
#include "message/properties.h"

namespace safegate::simulation {
namespace {

using config::Component;
using config::Connector;

constexpr std::string_view kOutputNames[] = {"a", "b", "c", "d", "e"};

RetryPolicy random_retry(Stage& stage) {
  return {.max = stage.one_of<int64_t>({0, 0, 1, 2, 4}),
          .interval = stage.one_of<Duration>({10ms, 300ms, 3s}),
          .backoff = stage.one_of({Backoff::fixed, Backoff::exponential}),
          .max_interval = stage.one_of<Duration>({1s, 8s})};
}

std::optional<config::BreakerSettings> random_breaker(Stage& stage) {
  if (!stage.chance(25)) return std::nullopt;
  return config::BreakerSettings{stage.one_of({1U, 1U, 3U}), stage.one_of<Duration>({5ms, 200ms, 2s})};
}

engine::DestinationLimits random_limits(Stage& stage, uint32_t concurrency) {
  return {concurrency, stage.one_of<Duration>({0ms, 0ms, 0ms, 0ms, 2ms, 50ms}), random_breaker(stage)};
}

class GraphMaker {
 public:
  GraphMaker(Stage& stage, const config::Graph* previous) : stage_(stage), previous_(previous) {}

  config::Graph make() {
    graph_.max_sends = 2 + stage_.below(3);
    graph_.max_copies = 6 + stage_.below(12);
    for (const std::string_view name : kOutputNames) {
      if (outputs_.empty() || stage_.chance(85)) outputs_.emplace_back(name);
    }
    const std::vector<std::string> plain_outputs = outputs_;
    if (stage_.chance(60)) add_filter(outputs_.emplace_back("filter"));
    for (const std::string& name : plain_outputs) add_output(name);

    add(config::kHttpSafe, config::Role::input, "http-safe").onward = {{.to = {std::string(config::kForward)}}};
    add(kNamedInput, config::Role::input, "http").onward = connector(100, false);
    for (const char* name : {"r1", "r2"}) add(name, config::Role::input, "router").onward = connector(100, false);
    add_built_in(config::kCallback);
    Component& forward = add_built_in(config::kForward);
    forward.breaker = random_breaker(stage_);
    forward.onward = connector(15, false);
    forward.on_failure = connector(40, true);
    return std::move(graph_);
  }

 private:
  Component& add(std::string_view name, config::Role role, std::string_view type) {
    return graph_.components[std::string(name)] = {std::string(name), std::string(name), role, std::string(type)};
  }

  Component& add_built_in(std::string_view name) {
    auto plan = std::make_shared<FakePlan>();
    plan->follows_delivery = true;
    plan->policy = random_retry(stage_);
    Component& output = add(name, config::Role::output, name);
    output.settings = plan;
    return output;
  }

  void add_filter(const std::string& name) {
    const Component* before = previous_ ? previous_->find(name) : nullptr;
    Component& filter = add(name, config::Role::output, "script");
    filter.duty = config::Duty::filter;
    filter.settings = std::make_shared<FakePlan>();
    filter.ordered = before != nullptr ? before->ordered : stage_.chance(30);
    filter.onward = connector(100, false);
    filter.on_failure = connector(50, true);
  }

  void add_output(const std::string& name) {
    auto plan = std::make_shared<FakePlan>();
    const Component* before = previous_ ? previous_->find(name) : nullptr;
    const bool as_before = before != nullptr && stage_.chance(85);
    const char* type = stage_.one_of({"http", "http", "http", "http", "http", "sink", "router", "redirector"});
    Component& output = add(name, config::Role::output, as_before ? before->type : type);
    output.settings = plan;
    if (output.type == "redirector") output.onward = connector(100, false);
    if (output.type != "http") return;

    using Exhausted = config::WhenExhausted;
    plan->origin = stage_.chance(20) ? "" : random_origin(stage_);
    plan->policy = random_retry(stage_);
    if (stage_.chance(10)) plan->policy.max = RetryPolicy::kForever;
    output.ordered = as_before ? before->ordered : stage_.chance(40);
    output.breaker = random_breaker(stage_);
    output.concurrency = stage_.one_of({0, 0, 1, 2});
    output.retries_exceeded = stage_.one_of({Exhausted::error, Exhausted::error, Exhausted::stop, Exhausted::discard});
    output.onward = connector(30, false);
    output.on_failure = connector(60, true);
    if (stage_.chance(20)) {
      output.mode = config::Mode::out_in;
      output.on_reply = connector(70, false);
      output.resends = stage_.below(3);
      using Unanswered = config::WhenUnanswered;
      output.fail_action = stage_.one_of({Unanswered::error, Unanswered::start_over, Unanswered::stop});
    }
  }

  Connector connector(unsigned percent, bool of_failure) {
    static const config::Condition kRed{"http:header:colour", *Regex::compile("red")};
    static const config::Condition kRefused{std::string(kErrorCause), *Regex::compile("^transmission")};
    Connector rules;
    if (!stage_.chance(percent)) return rules;
    if (stage_.chance(30)) rules.push_back({{kRed}, names()});
    if (of_failure && stage_.chance(30)) rules.push_back({{kRefused}, names()});
    if (rules.empty() || stage_.chance(80)) rules.push_back({{}, names()});
    return rules;
  }

  std::vector<std::string> names() {
    std::vector<std::string> names(stage_.one_of({1, 1, 1, 2, 3}));
    for (std::string& name : names) {
      name = stage_.chance(5) ? std::string(config::kErrorQueue) : outputs_[stage_.below(outputs_.size())];
    }
    return names;
  }

  Stage& stage_;
  const config::Graph* previous_;
  config::Graph graph_;
  std::vector<std::string> outputs_;
};

}  // namespace

bool is_ordered(const Setup& setup, std::string_view output) {
  const config::Component* component = setup.graph->find(output);
  return component != nullptr && component->ordered;
}

Setup random_setup(Stage& stage, const config::Graph* previous) {
  Setup setup{std::make_shared<config::Graph>(GraphMaker(stage, previous).make())};
  setup.destinations.defaults = random_limits(stage, stage.one_of({1, 2, 256}));
  const std::string origin = random_origin(stage);
  setup.destinations.by_origin[origin] = random_limits(stage, stage.one_of({1, 3}));
  return setup;
}

std::string random_output_name(Stage& stage) {
  return std::string(stage.chance(20) ? config::kForward : kOutputNames[stage.below(std::size(kOutputNames))]);
}

std::string random_origin(Stage& stage) { return kOrigins[stage.below(std::size(kOrigins))]; }

std::shared_ptr<Content> random_content(Stage& stage) {
  auto content = std::make_shared<Content>();
  content->method = "POST";
  content->headers = stage.one_of({"Colour: red\r\n", "Colour: blue\r\n", ""});
  // A large body now and then runs into the limits on bytes.
  content->body.resize(stage.chance(2) ? 600 * kKiB : 10);
  content->arrival.input = stage.one_of({config::kHttpSafe, kNamedInput});
  if (content->arrival.input == kNamedInput) return content;
  Delivery& delivery = content->delivery.emplace();
  delivery.target = delivery.origin = random_origin(stage);
  delivery.retry = random_retry(stage);
  if (stage.chance(60)) delivery.callback = delivery.callback_origin = random_origin(stage);
  return content;
}

engine::Terms random_terms(Stage& stage, unsigned percent) {
  engine::Terms terms;
  const uint64_t order_key = stage.chance(percent) ? stage.one_of({1, 1, 2}) : 0;
  if (order_key != 0) terms.order_key = std::to_string(order_key);
  if (stage.chance(percent / 2)) terms.delay = stage.up_to(stage.one_of<Duration>({2ms, 200ms, 7s}));
  if (stage.chance(percent / 2)) terms.expires_in = stage.up_to(stage.one_of<Duration>({20ms, 1s, 8s}));
  if (stage.chance(percent / 2)) {
    terms.dedup = engine::DedupClaim{
        {order_key, stage.below(3)}, stage.one_of({1U, 1U, 1U, 2U}), stage.one_of<Duration>({20ms, 1h})};
  }
  return terms;
}

}  // namespace safegate::simulation
