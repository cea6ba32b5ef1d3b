#include "shard/commons.h"

namespace safegate::shard {

void Commons::configure(const config::Graph& graph, const engine::Destinations& destinations) {
  const std::lock_guard lock(mutex_);
  settings_ = destinations;
  for (const auto& [name, each] : graph.components)
    components_[name].gate.set_limit(each.ordered ? 1 : each.concurrency);
  for (const auto& [origin, gate] : destinations_) gate->set_limit(limit_for(origin));
}

uint32_t Commons::limit_for(std::string_view origin) const {
  return origin.empty() ? 0 : settings_.limits(origin).concurrency;
}

SharedComponent& Commons::component(std::string_view name) {
  const std::lock_guard lock(mutex_);
  return components_[std::string(name)];
}

std::shared_ptr<Gate> Commons::destination(std::string_view origin) {
  const std::lock_guard lock(mutex_);
  if (const auto found = destinations_.find(origin); found != destinations_.end()) return found->second;
  if (destinations_.size() > sweep_above_) {
    // New references are made only here, so a record that nothing else refers to stays that way.
    std::erase_if(destinations_, [](const auto& entry) { return entry.second.use_count() == 1; });
    sweep_above_ = 2 * destinations_.size() + 64;
  }
  auto gate = std::make_shared<Gate>();
  gate->set_limit(limit_for(origin));
  return destinations_[std::string(origin)] = std::move(gate);
}

void Commons::set_stopped(std::string_view name, bool stopped) {
  component(name).stopped = stopped;
  const std::lock_guard lock(mutex_);
  for (Pager& pager : pagers_) pager.page();
}

Pager& Commons::add_pager(Doorbell& doorbell) {
  const std::lock_guard lock(mutex_);
  return pagers_.emplace_back(doorbell);
}

}  // namespace safegate::shard
