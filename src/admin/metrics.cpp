// /metrics, in Prometheus's text format. Label values come from fixed lists and the configuration, never from senders.
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "admin/handlers.h"
#include "base/version.h"
#include "state/transient_store.h"

namespace safegate::admin {
namespace {

using engine::ComponentTotals;
using engine::ShardMetrics;
using Shards = std::span<const ShardMetrics>;

constexpr double kMicrosPerSecond = 1e6;
constexpr Duration kBrokerTimeoutOfAScrape = 1s;

std::string label_pair(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

std::string label(std::string_view name, std::string_view value) { return '{' + label_pair(name, value) + '}'; }

class PrometheusWriter {
 public:
  // Begins a metric family. By Prometheus's convention, a name that ends in _total is a counter's.
  void family(std::string_view name, std::string_view help, std::string_view type = {}) {
    name_ = name;
    if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
    fmt::format_to(std::back_inserter(text), "# HELP safegate_{0} {1}\n# TYPE safegate_{0} {2}\n", name, help, type);
  }

  // `rest` is what follows the family's name: a suffix, labels or both.
  template <typename Number>
  void sample(std::string_view rest, Number value) {
    fmt::format_to(std::back_inserter(text), "safegate_{}{} {}\n", name_, rest, value);
  }

  template <typename Number>
  void single(std::string_view name, std::string_view help, Number value) {
    family(name, help);
    sample("", value);
  }

  std::string text;

 private:
  std::string_view name_;
};

template <typename Pick>
uint64_t over_shards(Shards shards, const Pick& pick) {
  uint64_t sum = 0;
  for (const ShardMetrics& shard : shards) sum += std::invoke(pick, shard).get();
  return sum;
}

template <size_t Count>
void write_labelled(PrometheusWriter& out, Shards shards, std::array<Counter, Count> ShardMetrics::*counters,
                    std::string_view name, const std::array<std::string_view, Count>& values) {
  for (size_t i = 0; i < Count; ++i) {
    out.sample(label(name, values[i]), over_shards(
                                           shards, [&](auto& shard) -> auto& { return (shard.*counters)[i]; }));
  }
}

void write_histogram(PrometheusWriter& out, Shards shards, BucketCounter ShardMetrics::*histogram, double per_unit) {
  const BucketCounter::Bounds& bounds = (shards.front().*histogram).bounds;
  uint64_t count = 0;
  for (size_t i = 0; i <= bounds.size(); ++i) {
    count += over_shards(
        shards, [&](auto& shard) -> auto& { return (shard.*histogram).buckets[i]; });
    const std::string bound = i < bounds.size() ? fmt::format("{}", static_cast<double>(bounds[i]) / per_unit) : "+Inf";
    out.sample("_bucket" + label("le", bound), count);
  }
  const uint64_t sum = over_shards(
      shards, [&](auto& shard) -> auto& { return (shard.*histogram).sum; });
  out.sample("_sum", static_cast<double>(sum) / per_unit);
  out.sample("_count", count);
}

void write_traffic(PrometheusWriter& out, Shards shards) {
  out.single("shards", "Event loops that carry messages.", shards.size());
  out.single("accepted_total", "Messages stored and acknowledged.", over_shards(shards, &ShardMetrics::accepted));
  out.family("refused_total", "Requests refused at intake.");
  write_labelled(out, shards, &ShardMetrics::refused, "reason", engine::kRefusalNames);
  out.family("attempts_total", "Attempts to send a message.");
  write_labelled(out, shards, &ShardMetrics::attempts, "result", engine::kOutcomeNames);
  out.family("callbacks_total", "Attempts to send a callback.");
  write_labelled(out, shards, &ShardMetrics::callbacks, "result", engine::kOutcomeNames);
  out.family("stray_replies_total", "Replies that were credited to no message.");
  write_labelled(out, shards, &ShardMetrics::stray_replies, "reason", engine::kStrayNames);
  out.single("in_flight", "Attempts in progress.", over_shards(shards, &ShardMetrics::in_flight));
  out.single("failed_commits_total", "Commits that could not be written.",
             over_shards(shards, &ShardMetrics::failed_commits));
  out.family("commit_batch_size", "Steps written by one commit.", "histogram");
  write_histogram(out, shards, &ShardMetrics::commit_mutations, 1);
  out.family("commit_duration_seconds", "Time to write and sync one commit.", "histogram");
  write_histogram(out, shards, &ShardMetrics::commit_microseconds, kMicrosPerSecond);
  out.family("loop_lag_seconds", "Length of one turn of a loop, which a ready socket may have waited.", "histogram");
  write_histogram(out, shards, &ShardMetrics::loop_lag_microseconds, kMicrosPerSecond);
}

void write_admin_refusals(PrometheusWriter& out, const std::array<Counter, 2>& refused_peers) {
  out.family("admin_refused_total", "Clients refused by admin.allow or admin.tls.client_ca.");
  out.sample(label("reason", "address"), refused_peers[0].get());
  out.sample(label("reason", "certificate"), refused_peers[1].get());
}

void write_storage(PrometheusWriter& out, const engine::Totals& totals, uint64_t limit) {
  out.family("messages", "Messages that are stored now.");
  out.sample(label("state", "pending"), totals.pending);
  out.sample(label("state", "error"), totals.error);
  out.sample(label("state", "finished"), totals.finished);
  const WallTime time = wall_now();
  const Duration age = std::max(time - totals.oldest_pending.value_or(time), Duration::zero());
  out.single("oldest_message_age_seconds", "Age of the oldest pending message, or zero.",
             std::chrono::duration<double>(age).count());
  out.single("errors_expired_total", "Messages removed by storage.error_retention.", totals.errors_expired);
  out.single("storage_used_bytes", "Bytes in use in the stores.", totals.used_bytes);
  out.single("storage_file_bytes", "Size of the stores' files.", totals.file_bytes);
  out.single("storage_history_bytes", "Bytes of finished messages.", totals.history_bytes);
  out.single("storage_limit_bytes", "The most that the stores may use.", limit);
}

void write_components(PrometheusWriter& out, const engine::Totals& totals, const Control& control) {
  struct MetricFamily {
    std::string_view name;
    std::string_view help;
    uint64_t ComponentTotals::*count;
  };
  constexpr MetricFamily kFamilies[] = {
      {"component_queued", "Copies that wait at a component or are being sent.", &ComponentTotals::queued},
      {"component_sent_total", "Copies that a component has ever sent.", &ComponentTotals::sent_total},
      {"component_failed_total", "Copies that a component has ever failed for good.", &ComponentTotals::failed_total},
      {"component_failed_queue", "Messages in a component's Failed Queue.", &ComponentTotals::failed_queue},
      {"component_failed_archive", "Messages in a component's Failed Archive.", &ComponentTotals::failed_archive},
  };
  const auto graph = control.graph();
  std::map<std::string_view, ComponentTotals> outputs;
  for (const auto& [name, component] : graph->components) {
    if (component.role != config::Role::output || component.category == config::OutputCategory::chooser) continue;
    const auto found = totals.components.find(name);
    outputs[name] = found == totals.components.end() ? ComponentTotals{} : found->second;
  }
  for (const MetricFamily& family : kFamilies) {
    out.family(family.name, family.help);
    for (const auto& [name, counts] : outputs) out.sample(label("component", name), counts.*family.count);
  }
  out.family("component_stopped", "1 while a component is stopped.");
  for (const auto& entry : graph->components) {
    if (entry.second.category == config::OutputCategory::chooser) continue;
    out.sample(label("component", entry.first), control.stopped(entry.first) ? 1 : 0);
  }
}

// The other refusals come from the HTTP server, which knows no tokens, or are for the lack of one.
bool is_counted_by_sender(engine::RefusalReason reason) {
  using enum engine::RefusalReason;
  return reason != unauthorized && reason != timeout && reason != too_large && reason != bad_signature &&
         reason != stale_signature && reason != address && reason != certificate;
}

void write_senders(PrometheusWriter& out, const engine::Totals& totals, const Control& control) {
  const auto graph = control.graph();
  std::map<std::string_view, engine::SenderTotals> senders;
  for (const auto& named : graph->senders) senders[named.first] = {};
  // A sender that has left the configuration may still have messages.
  for (const auto& [name, counts] : totals.senders) {
    if (senders.contains(name) || counts.pending + counts.errors > 0) senders[name] = counts;
  }
  if (senders.empty()) return;
  const auto labels = [](std::string_view sender, std::string_view name, std::string_view value) {
    return fmt::format("{{{},{}}}", label_pair("sender", sender), label_pair(name, value));
  };
  out.family("sender_received_total", "Messages that have ever been accepted from a sender.");
  for (const auto& [name, counts] : senders) out.sample(label("sender", name), counts.received);
  out.family("sender_copies", "A sender's copies that are pending, or in the Error Queue.");
  for (const auto& [name, counts] : senders) {
    out.sample(labels(name, "state", "pending"), counts.pending);
    out.sample(labels(name, "state", "error"), counts.errors);
  }
  out.family("sender_stored_bytes", "Bytes that count towards a sender's max_stored.");
  for (const auto& [name, counts] : senders) out.sample(label("sender", name), counts.stored_bytes);
  out.family("sender_max_stored_bytes", "A sender's max_stored, if it has one.");
  for (const auto& [name, sender] : graph->senders) {
    if (sender.max_stored != 0) out.sample(label("sender", name), sender.max_stored);
  }
  out.family("sender_refused_total", "A sender's requests that were refused at intake.");
  for (const auto& [name, refusals] : control.sender_refusals()) {
    for (size_t i = 0; i < refusals->size(); ++i) {
      if (!is_counted_by_sender(static_cast<engine::RefusalReason>(i))) continue;
      out.sample(labels(name, "reason", engine::kRefusalNames[i]), (*refusals)[i].load(std::memory_order_relaxed));
    }
  }
}

void write_cluster(PrometheusWriter& out, const Cluster& cluster, bool leads) {
  out.single("leader", "1 while this node is its cluster's leader.", leads ? 1 : 0);
  out.family("broker_messages",
             "Batches in the work queues that no node holds. Missing while the broker does not answer.");
  if (const std::optional<uint64_t> count = cluster.count_in_broker(kBrokerTimeoutOfAScrape)) out.sample("", *count);
}

void write_alerts(PrometheusWriter& out, const std::vector<Alert>& alerts) {
  out.family("alerts", "Alerts that are raised now.");
  for (const std::string_view level : Alert::kLevelNames) {
    out.sample(label("level", level), std::ranges::count(alerts, level, &Alert::level_name));
  }
  out.family("alert", "1 for each alert that is raised now.");
  for (const Alert& alert : alerts) {
    const std::string sender = alert.sender.empty() ? "" : ',' + label_pair("sender", alert.sender);
    out.sample(fmt::format("{{{},{},{}{}}}", label_pair("name", alert.name()), label_pair("component", alert.component),
                           label_pair("level", alert.level_name()), sender),
               1);
  }
}

}  // namespace

ApiResponse get_metrics(const Services& services, const ApiRequest&) {
  const Cluster* const cluster = services.control.cluster();
  if (cluster != nullptr) cluster->await_counts();
  const engine::Totals totals = services.local_reader.totals();
  PrometheusWriter out;
  out.family("build_info", "Always 1, with the version as a label.");
  out.sample(label("version", version()), 1);
  out.single("uptime_seconds", "Time since the start.", (now() - services.started) / 1s);
  out.single("ready", "1 while /readyz answers 200.", services.control.why_not_ready() ? 0 : 1);
  write_traffic(out, services.control.shard_metrics());
  write_admin_refusals(out, services.refused_peers);
  const engine::SpanCounts& spans = services.control.span_counts();
  out.single("spans_exported_total", "Spans that the collector has taken.", spans.exported.load());
  out.single("spans_dropped_total", "Spans that the collector refused, or that found no room.", spans.dropped.load());
  write_storage(out, totals, services.control.storage_limit());
  write_components(out, totals, services.control);
  write_senders(out, totals, services.control);
  out.single("state_evictions_total", "Keys that transient state has dropped for lack of room.",
             services.control.graph()->find(config::kForward)->state.store->evictions());
  if (cluster != nullptr) write_cluster(out, *cluster, services.control.is_leader());
  write_alerts(out, services.control.alerts());
  return {200, "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n", std::move(out.text)};
}

}  // namespace safegate::admin
