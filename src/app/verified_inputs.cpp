#include "app/verified_inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "inputs/http_input.h"

namespace safegate::app {

bool has_only_verified_inputs(const config::Graph& graph) {
  bool has_any = false;
  for (const auto& [name, component] : graph.components) {
    if (inputs::http_input_settings(component) == nullptr) continue;
    if (!inputs::is_verified_input(component)) return false;
    has_any = true;
  }
  return has_any;
}

void fit_dedup_windows_to_cluster(const config::Table& section, Configuration& configuration) {
  configuration.ingress.longest_dedup_window = cluster::kLongestDedupWindow;
  for (const auto& [name, component] : configuration.graph->components) {
    const inputs::HttpInputSettings* settings = inputs::http_input_settings(component);
    if (settings == nullptr || settings->dedup_window.value_or(0s) <= cluster::kLongestDedupWindow) continue;
    const config::Value window = section[name].table()["dedup_window"];
    if (!window.present()) continue;
    window.report_error(fmt::format("in a cluster it is at most {}, which is how long the brokers keep keys",
                                    format_duration(cluster::kLongestDedupWindow)));
  }
}

Duration widest_dedup_window(const Configuration& configuration) {
  Duration widest = configuration.ingress.dedup_window;
  for (const auto& [name, component] : configuration.graph->components) {
    const inputs::HttpInputSettings* settings = inputs::http_input_settings(component);
    if (settings != nullptr && settings->dedups) widest = std::max(widest, settings->dedup_window.value_or(widest));
  }
  return std::min(widest, configuration.ingress.longest_dedup_window);
}

}  // namespace safegate::app
