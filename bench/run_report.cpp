#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "bench/run.h"
#include "bench/runner.h"

namespace safegate::bench {
namespace {

constexpr std::pair<const char*, double> kPercentiles[] = {
    {"p50", 50}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}, {"max", 100}};

std::string latency_row(std::string_view name, const Histogram& histogram) {
  if (histogram.count() == 0) return "";
  std::string row = fmt::format("  {:<22}", name);
  for (const auto& point : kPercentiles) {
    row += fmt::format("{:>10.2f}", milliseconds(histogram.percentile(point.second)));
  }
  return row + '\n';
}

std::string rate_row(std::string_view name, uint64_t count, Duration time) {
  return fmt::format("{:<12}{:>12} a second   ({} in {:.2f} s)\n", name, grouped(quotient(count, seconds(time))),
                     grouped(count), seconds(time));
}

std::string ledger_text(const RunResult& result) {
  const Tally& tally = result.tally;
  const auto row = [](std::string_view name, uint64_t count) {
    return fmt::format("  {:<22}{:>10}\n", name, grouped(count));
  };
  std::string text = "Ledger\n" + row("sent", tally.sent) + row("accepted", tally.accepted);
  text += row("unacknowledged", tally.unacknowledged());
  for (const auto& [reason, count] : result.refusals) text += fmt::format("    {} x {}\n", grouped(count), reason);
  text += row("delivered", tally.delivered);
  if (result.failed_attempts > 0) text += row("attempts failed", result.failed_attempts);
  if (tally.given_up > 0) text += row("given up", tally.given_up);
  text += row("lost", tally.missing) + row("duplicated", tally.duplicated) + row("altered", tally.altered);
  if (tally.called_back + tally.callbacks_missing > 0) {
    text += row("callbacks", tally.called_back) + row("callbacks lost", tally.callbacks_missing);
    text += row("callbacks duplicated", tally.callbacks_duplicated);
  }
  if (tally.overtaken > 0) text += row("out of order", tally.overtaken);
  if (tally.stored_twice > 0) text += row("stored twice", tally.stored_twice);
  if (result.strays > 0) text += row("not of this run", result.strays);
  return text;
}

std::string run_text(const RunResult& result) {
  const Tally& tally = result.tally;
  std::string text = rate_row("Accepted", tally.accepted, result.accepting);
  text += rate_row("Delivered", tally.delivered, result.delivering);
  text += fmt::format("\n{:<24}", "Latency, ms");
  for (const auto& point : kPercentiles) text += fmt::format("{:>10}", point.first);
  text += '\n' + latency_row("to the acknowledgement", result.to_accept);
  text += latency_row("to delivery", result.to_deliver) + latency_row("to the callback", result.to_call_back);
  text += '\n' + ledger_text(result) + '\n';

  if (result.harness_busy > 0.95) text += "Note: the harness filled its core, so the gateway may be able to do more.\n";
  if (!result.cut_short.empty()) text += "Sending ended early: " + result.cut_short + '\n';
  if (tally.sound()) return text + "Nothing was lost or altered.\n";

  text += fmt::format("FAILED: {} lost, {} callbacks lost, {} altered.\n", grouped(tally.missing),
                      grouped(tally.callbacks_missing), grouped(tally.altered));
  if (tally.overtaken + tally.stored_twice > 0) text += "Order keys or dedup keys did not hold.\n";
  if (tally.missing > 0) {
    text +=
        fmt::format("The first lost messages, in order of sending from 0: {}.\n", fmt::join(result.first_lost, ", "));
    text += tally.delivered == 0 ? "Nothing arrived at all. Can the gateway reach --listen?\n"
                                 : "If the gateway still holds them, raise --settle or --retries.\n";
  }
  return text;
}

nlohmann::ordered_json latency_json(const Histogram& histogram) {
  nlohmann::ordered_json points;
  if (histogram.count() == 0) return points;
  for (const auto& point : kPercentiles) points[point.first] = milliseconds(histogram.percentile(point.second));
  return points;
}

std::string run_json(const RunResult& result, ExitCode exit_code) {
  const Tally& tally = result.tally;
  nlohmann::ordered_json all;
  all["ok"] = exit_code == ExitCode::fine;
  all["accepted_per_second"] = quotient(tally.accepted, seconds(result.accepting));
  all["delivered_per_second"] = quotient(tally.delivered, seconds(result.delivering));
  all["latency_ms"]["accept"] = latency_json(result.to_accept);
  all["latency_ms"]["delivery"] = latency_json(result.to_deliver);
  all["latency_ms"]["callback"] = latency_json(result.to_call_back);
  const std::pair<const char*, uint64_t> counts[] = {{"sent", tally.sent},
                                                     {"accepted", tally.accepted},
                                                     {"unacknowledged", tally.unacknowledged()},
                                                     {"delivered", tally.delivered},
                                                     {"failed_attempts", result.failed_attempts},
                                                     {"given_up", tally.given_up},
                                                     {"lost", tally.missing},
                                                     {"duplicated", tally.duplicated},
                                                     {"altered", tally.altered},
                                                     {"callbacks", tally.called_back},
                                                     {"callbacks_lost", tally.callbacks_missing},
                                                     {"callbacks_duplicated", tally.callbacks_duplicated},
                                                     {"out_of_order", tally.overtaken},
                                                     {"stored_twice", tally.stored_twice},
                                                     {"strays", result.strays}};
  for (const auto& [name, count] : counts) all["ledger"][name] = count;
  all["first_lost"] = result.first_lost;
  all["refusals"] = result.refusals;
  all["harness_core_share"] = result.harness_busy;
  if (!result.cut_short.empty()) all["error"] = result.cut_short;
  return all.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

}  // namespace

Report describe(const RunResult& result) {
  ExitCode exit_code = result.cut_short.empty() ? ExitCode::fine : ExitCode::could_not_run;
  if (!result.tally.sound()) exit_code = ExitCode::loss;
  return {run_text(result), run_json(result, exit_code), exit_code};
}

}  // namespace safegate::bench
