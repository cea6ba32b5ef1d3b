// The commands about the running gateway as a whole.
#include <fmt/core.h>

#include "base/rough.h"
#include "cli/commands.h"
#include "cli/settings.h"
#include "cli/show.h"
#include "http/url.h"

namespace safegate::cli {
namespace {

constexpr size_t kDestinationsInStatus = 5;

void print_alerts(const Json& alerts) {
  Table table({"LEVEL", "ALERT", "COMPONENT", "FOR", "TEXT"});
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
  return "safegate components   (to see what takes the room; or raise storage.max_size and reload)";
}

void advise_on(const Json& alerts) {
  advise("");
  advise("Next:");
  for (const Json& alert : alerts) advise("  " + next_step_for(alert));
}

void print_failing_destinations(Api& api) {
  Table table({"DESTINATION", "BACKLOG", "OLDEST", "WHY"});
  size_t failing = 0;
  api.each("/destinations?limit=1000", [&](const Json& row) {
    const bool has_failed_since = !row.at("last_error").is_null() && row.at("backlog") != 0 &&
                                  row.at("last_error_at") >= row.at("oldest_received_at");
    if ((has_failed_since || row.at("paused") == true) && ++failing <= kDestinationsInStatus) {
      table.add({cell(row, "destination"), cell(row, "backlog"), age_cell(row, "oldest_received_at"),
                 row.at("paused") == true ? "It is paused." : cell(row, "last_error")});
    }
    return true;
  });
  if (failing > 0) fmt::print("\n{}", table.text());
  if (failing > kDestinationsInStatus) fmt::print("and {} more\n", failing - kDestinationsInStatus);
}

int show_status(const Arguments& arguments) {
  Api api(arguments);
  const Json status = api.get("/status");
  if (printed_as_json(arguments, status)) return 0;
  const Json alerts = api.list("/alerts");
  const auto size = [&](const char* field) { return rough_size(status.at("storage").at(field)); };
  const std::string at_least = status.at("partial") == true ? "at least " : "";
  Table table;
  table.add({"Gateway", fmt::format("{}, version {}, {}, up {}", api.url(), cell(status, "version"),
                                    counted(status.at("shards"), "shard"),
                                    rough_duration(status.at("uptime_seconds").get<int64_t>() * 1s))});
  if (!status.at("node").is_null()) table.add({"Node", cell(status, "node") + "; the counts are the whole cluster's"});
  table.add({"Pending", at_least + cell(status, "pending")});
  table.add({"Error Queue", at_least + cell(status, "error")});
  table.add({"Finished", at_least + cell(status, "finished")});
  table.add({"Storage", fmt::format("{} of {}; {} of it is history, and the files take {}", size("used_bytes"),
                                    size("limit_bytes"), size("history_bytes"), size("file_bytes"))});
  table.add({"Alerts", alerts.empty() ? "none" : std::to_string(alerts.size())});
  table.print();
  print_failing_destinations(api);
  if (alerts.empty()) return 0;
  fmt::print("\n");
  print_alerts(alerts);
  advise_on(alerts);
  return 0;
}

int show_alerts(const Arguments& arguments) {
  const Json alerts = Api(arguments).list("/alerts");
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
    reloaded = Api(arguments).call("POST", "/reload");
  } catch (const Refusal& refusal) {
    if (refusal.status != 400) throw;
    throw Mistake(fmt::format("nothing was changed; mend the file, and reload again\n{}", refusal.what()));
  }
  if (printed_as_json(arguments, reloaded)) return 0;
  for (const Json& warning : reloaded.at("warnings")) advise("warning: " + warning.get<std::string>());
  fmt::print("The configuration is reloaded.\n");
  return 0;
}

int print_console_link(const Arguments& arguments) {
  Api api(arguments);
  // A link that cannot log in is better refused here, with the reason.
  api.exchange({.path = "/openapi.json"});
  const std::string link = fmt::format("{}/#token={}", api.url(), http::percent_encode(api.token()));
  if (!printed_as_json(arguments, {{"url", link}})) fmt::print("{}\n", link);
  return 0;
}

}  // namespace

Command status_command() {
  return {"status", "Show counts, storage, failing destinations and alerts", R"(Examples:
  safegate status --data /var/lib/safegate
  safegate status --json | jq .error)",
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
