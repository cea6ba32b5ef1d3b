// The outputs that do nothing to a message: a sink has no connector, and a redirector has one.
#include "outputs/blueprint.h"
#include "outputs/types.h"

namespace safegate::outputs {
namespace {

class IdleOutput final : public engine::Output {
 public:
  void send(engine::Attempt& attempt) override { attempt.finish({}); }
};

class IdleBlueprint final : public Blueprint {
 public:
  std::unique_ptr<engine::Output> open(Context&) const override { return std::make_unique<IdleOutput>(); }
};

std::shared_ptr<const config::Settings> read_idle(const config::Table&, config::Component&) {
  return std::make_shared<IdleBlueprint>();
}

}  // namespace

config::ComponentType sink_type() { return {.name = "sink", .read = read_idle}; }

config::ComponentType redirector_type() { return {.name = "redirector", .read = read_idle, .passes_on = true}; }

}  // namespace safegate::outputs
