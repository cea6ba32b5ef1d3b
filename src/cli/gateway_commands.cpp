// The commands about the running gateway as a whole.
#include <fmt/core.h>

#include <map>
#include <set>

#include "base/human_readable.h"
#include "cli/commands.h"
#include "cli/settings.h"
#include "cli/show.h"
#include "http/url.h"

namespace safegate::cli {
namespace {

constexpr size_t kProblemsOfAKindInStatus = 5;

constexpr std::string_view kStepForStorage =
    "safegate components   (to see what takes the room; or raise storage.max_size and reload)";

void print_alerts(const Json& alerts) {
  TextTable table({"LEVEL", "ALERT", "COMPONENT", "FOR", "TEXT"});
  for (const Json& alert : alerts) {
    table.add({cell(alert, "level"), cell(alert, "name"), cell(alert, "component"), age_cell(alert, "since"),
               cell(alert, "text")});
  }
  table.print();
}

std::string next_step_for(const Json& alert) {
  const std::string name = cell(alert, "name"), component = cell(alert, "component");
  if (name == "stopped") return "safegate components start " + component;
  if (name == "backlog") return "safegate messages list --state pending --output " + component;
  if (name == "failed_queue") return "safegate messages list --queue failed --output " + component;
  if (name == "error_queue") return "safegate messages list --queue error --output " + component;
  if (name == "polling") return "safegate components show " + component;
  if (name == "set_aside")
    return fmt::format("mend each file *.safegate-rejected in the folder of {} and give it its name back", component);
  if (name == "quota") {
    return fmt::format(
        "safegate messages list --sender {0}   (to see what takes the room; or raise sender.{0}.max_stored and reload)",
        cell(alert, "sender"));
  }
  return std::string(kStepForStorage);
}

void advise_on(const Json& alerts, std::vector<std::string> steps = {}, bool may_read_messages = true) {
  for (const Json& alert : alerts) steps.push_back(next_step_for(alert));
  if (!may_read_messages)
    std::erase_if(steps, [](const std::string& step) { return step.starts_with("safegate messages"); });
  if (steps.empty()) return;
  advise("");
  advise("Next:");
  std::set<std::string> given{""};
  for (const std::string& step : steps) {
    if (given.insert(step).second) advise("  " + step);
  }
}

// Returns empty text for an alert, whose advice comes from next_step_for().
std::string next_step_for_problem(const Json& problem) {
  const std::string kind = cell(problem, "kind"), component = cell(problem, "component");
  if (kind == "alert") return {};
  if (kind == "stopped") return "safegate components start " + component;
  if (kind == "error_queue") return "safegate messages list --queue error --output " + component;
  if (kind == "reload_failed") return "safegate reload   (as the superuser, once the file is mended)";
  if (kind == "audit_failing") return "safegate reload   (as the superuser, once admin.audit can be written)";
  if (kind == "flows_paused") return "safegate flows --paused";
  if (kind == "storage_full") return std::string(kStepForStorage);
  if (kind == "no_leader") return "safegate status   (on each node, to find why none is ready to lead)";
  if (kind == "unanswered") return "safegate status   (on the node that does not answer)";
  // A sender chose the origin, so it must not appear in a command that the user is invited to paste into a shell.
  return problem.at("destination").is_null() ? "safegate components " + component : "safegate destinations --troubled";
}

// Prints the problems, and returns the commands to suggest for them.
std::vector<std::string> print_problems(const Json& health) {
  TextTable table({"PROBLEM", "FOR", "WHAT"});
  std::vector<std::string> steps;
  std::map<std::string, size_t> by_kind;
  size_t more = health.at("omitted");
  for (const Json& problem : health.at("problems")) {
    if (++by_kind[cell(problem, "kind")] > kProblemsOfAKindInStatus) {
      ++more;
      continue;
    }
    table.add({cell(problem, "kind"), age_cell(problem, "since"),
               cell(problem, "text") + (problem.at("error").is_null() ? "" : " " + cell(problem, "error"))});
    steps.push_back(next_step_for_problem(problem));
  }
  if (!steps.empty()) fmt::print("\n{}", table.text());
  if (more > 0)
    fmt::print("{} of these kinds {} not listed.\n", counted(more, "more problem"), more == 1 ? "is" : "are");
  return steps;
}

// Returns null for a user who has `control` and may read no messages.
Json status_if_allowed(ApiClient& api) {
  try {
    return api.get("/status");
  } catch (const ApiError& refusal) {
    if (refusal.status != 403) throw;
    return {};
  }
}

void add_figures(TextTable& table, const Json& status) {
  const auto size = [&](const char* field) { return human_size(status.at("storage").at(field)); };
  const std::string at_least = status.at("partial") == true ? "at least " : "";
  if (!status.at("node").is_null()) {
    table.add({"Node", cell(status, "node") + "; the counts are the whole cluster's"});
    std::string nodes;
    // A gateway of 0.1.0 names no nodes.
    for (const Json& node : status.value("nodes", Json())) {
      nodes += fmt::format("{}{}{}", nodes.empty() ? "" : ", ", printable(node.get<std::string>()),
                           node == status.at("leader") ? " (leader)" : "");
    }
    table.add({"Nodes", nodes.empty() ? "not known" : nodes});
  }
  table.add({"Pending", cell(status, "queued")});
  table.add({"Error Queue", at_least + cell(status, "error")});
  table.add({"Finished", at_least + cell(status, "finished")});
  table.add({"Storage", fmt::format("{} of {}; {} of it is history, and the files take {}", size("used_bytes"),
                                    size("limit_bytes"), size("history_bytes"), size("file_bytes"))});
}

int show_status(const Arguments& arguments) {
  ApiClient api(arguments);
  Json status = status_if_allowed(api);
  const bool has_figures = !status.is_null();
  const Json& health = status["health"] = api.get("/health");
  if (printed_as_json(arguments, status)) return 0;
  const Json alerts = api.list("/alerts");
  const size_t problems = health.at("problems").size() + health.at("omitted").get<size_t>();
  std::string gateway = api.url();
  if (has_figures) {
    gateway += fmt::format(", version {}, {}, up {}", cell(status, "version"), counted(status.at("shards"), "shard"),
                           human_duration(status.at("uptime_seconds").get<int64_t>() * 1s));
  }
  TextTable table;
  table.add({"Gateway", gateway});
  table.add({"Health", health.at("ok") == true ? "All is well." : counted(problems, "problem")});
  if (has_figures) add_figures(table, status);
  table.add({"Alerts", alerts.empty() ? "none" : std::to_string(alerts.size())});
  table.print();
  std::vector<std::string> steps = print_problems(health);
  if (!alerts.empty()) {
    fmt::print("\n");
    print_alerts(alerts);
  }
  advise_on(alerts, std::move(steps), has_figures);
  return 0;
}

int show_alerts(const Arguments& arguments) {
  const Json alerts = ApiClient(arguments).list("/alerts");
  if (printed_as_json(arguments, alerts)) return 0;
  if (alerts.empty()) {
    fmt::print("No alert is raised.\n");
  } else {
    print_alerts(alerts);
    advise_on(alerts);
  }
  return 0;
}

int reload_file(const Arguments& arguments) {
  Json reloaded;
  try {
    reloaded = ApiClient(arguments).call("POST", "/reload");
  } catch (const ApiError& refusal) {
    if (refusal.status != 400) throw;
    throw UsageError(fmt::format("nothing was changed; mend the file, and reload again\n{}", refusal.what()));
  }
  if (printed_as_json(arguments, reloaded)) return 0;
  for (const Json& warning : reloaded.at("warnings")) advise("warning: " + warning.get<std::string>());
  fmt::print("The configuration is reloaded.\n");
  return 0;
}

int print_console_link(const Arguments& arguments) {
  ApiClient api(arguments);
  // This call checks the token, so that a link that cannot log in is refused here, with the reason.
  api.exchange({.path = "/openapi.json"});
  const std::string link = fmt::format("{}/#token={}", api.url(), http::percent_encode(api.token()));
  if (!printed_as_json(arguments, {{"url", link}})) fmt::print("{}\n", link);
  return 0;
}

}  // namespace

Command status_command() {
  return {"status", "Show health, counts, storage and alerts", R"(Examples:
  safegate status --data /var/lib/safegate
  safegate status --json | jq .health.ok)",
          client_flags(), show_status};
}

Command alerts_command() {
  return {"alerts", "List the alerts that are raised", R"(Example:
  safegate alerts --json | jq -r '.[] | select(.level == "alarm").text')",
          client_flags(), show_alerts};
}

Command reload_command() {
  return {"reload", "Make the gateway read its configuration file again",
          R"(A file with a mistake changes nothing; the mistakes are listed, and the exit code is 2.

Example:
  safegate reload --config safegate.toml)",
          client_flags(), reload_file};
}

Command console_command() {
  return {"console", "Print a link that logs in to the management console",
          R"(The link holds the token: treat it as a password.

Example:
  xdg-open $(safegate console))",
          client_flags(), print_console_link};
}

}  // namespace safegate::cli
