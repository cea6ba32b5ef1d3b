#pragma once

#include <memory>

#include "engine/output.h"

namespace safegate::outputs {

class Context;

// An output's settings, which all shards share. Each shard opens its own Output from them, and again at each reload.
class Blueprint : public engine::OutputPlan {
 public:
  // The blueprint and the context must outlive the output.
  virtual std::unique_ptr<engine::Output> open(Context& context) const = 0;
};

inline const Blueprint& blueprint_of(const config::Component& output) {
  return static_cast<const Blueprint&>(*output.settings);
}

}  // namespace safegate::outputs
