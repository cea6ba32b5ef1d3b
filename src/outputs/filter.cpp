// The components that run scripts: a filter, and the chooser of a connector that has script rules.
#include "engine/router.h"
#include "message/properties.h"
#include "outputs/blueprint.h"
#include "outputs/context.h"
#include "outputs/types.h"
#include "script/host.h"
#include "script/pool.h"

namespace safegate::outputs {
namespace {

using engine::ScriptResult;

// The whole of an attempt, which happens on a worker's thread.
class ScriptBlueprint : public Blueprint {
 public:
  virtual engine::Outcome run(script::Interpreter& interpreter, const Copy& copy) const = 0;
  std::unique_ptr<engine::Output> open(Context& context) const override;
};

class ScriptJob final : public script::Job {
 public:
  ScriptJob(const ScriptBlueprint& blueprint, engine::Attempt& attempt) : blueprint_(blueprint), attempt_(attempt) {}

  void run(script::Interpreter& interpreter) override { outcome_ = blueprint_.run(interpreter, attempt_.copy()); }
  void finish() override { attempt_.finish(std::move(outcome_)); }

 private:
  const ScriptBlueprint& blueprint_;
  engine::Attempt& attempt_;
  engine::Outcome outcome_;
};

class ScriptOutput final : public engine::Output {
 public:
  ScriptOutput(const ScriptBlueprint& blueprint, script::Pool& pool) : blueprint_(blueprint), pool_(pool) {}

  void send(engine::Attempt& attempt) override {
    pool_.submit(&blueprint_, std::make_unique<ScriptJob>(blueprint_, attempt));
  }

 private:
  const ScriptBlueprint& blueprint_;
  script::Pool& pool_;
};

std::unique_ptr<engine::Output> ScriptBlueprint::open(Context& context) const {
  return std::make_unique<ScriptOutput>(*this, context.scripts());
}

struct FilterBlueprint final : ScriptBlueprint {
  engine::Outcome run(script::Interpreter& interpreter, const Copy& copy) const override {
    Result<std::vector<script::Draft>> drafts = script::run_filter(interpreter, *code, copy);
    if (!drafts) {
      return {.kind = engine::Outcome::Kind::message_error,
              .cause = Cause::script_error,
              .detail = drafts.error().message,
              .properties = {{std::string(kErrorFilterName), code->component}}};
    }
    auto result = std::make_shared<ScriptResult>();
    result->emitted.reserve(drafts->size());
    for (script::Draft& draft : *drafts) {
      if (draft.copy.content == copy.content) draft.copy.content = nullptr;
      result->emitted.push_back(
          {std::move(draft.copy.properties), std::move(draft.copy.content), std::move(draft.error)});
    }
    return {.script = std::move(result)};
  }

  std::shared_ptr<const script::Script> code;
};

struct ChooserBlueprint final : ScriptBlueprint {
  engine::Outcome run(script::Interpreter& interpreter, const Copy& copy) const override {
    auto result = std::make_shared<ScriptResult>(ScriptResult{ScriptResult::Kind::chosen});
    for (const config::Rule& rule : rules) {
      if (!engine::meets_conditions(rule, copy, scope)) continue;
      const auto* code = static_cast<const script::Script*>(rule.script.get());
      const Result<bool> holds = code != nullptr ? script::run_rule(interpreter, *code, copy) : Result<bool>(true);
      if (holds && !*holds) continue;
      if (holds) {
        result->to = rule.to;
      } else {
        result->error = holds.error().message;
      }
      break;
    }
    return {.script = std::move(result)};
  }

  config::Connector rules;
  state::Scope scope;
};

std::shared_ptr<const config::Settings> read_filter(const config::Table& table, config::Component& component) {
  auto blueprint = std::make_shared<FilterBlueprint>();
  blueprint->code = script::read_script(table, "script", component);
  if (!blueprint->code) table["script"].required(R"js("output.append(input[0])")js");
  return blueprint;
}

}  // namespace

void register_script_types(config::Registry& registry) {
  registry.types.push_back({.name = "script", .read = read_filter, .passes_on = true, .filters = true});
  registry.read_scripting = script::read_environment;
  registry.read_rule_script = [](const config::Table& table, const config::Component& owner) {
    return std::shared_ptr<const config::Settings>(script::read_script(table, "script", owner));
  };
  registry.open_chooser = [](const config::Component& chooser) {
    auto blueprint = std::make_shared<ChooserBlueprint>();
    blueprint->rules = chooser.onward;
    blueprint->scope = chooser.state;
    return std::shared_ptr<const config::Settings>(std::move(blueprint));
  };
}

}  // namespace safegate::outputs
