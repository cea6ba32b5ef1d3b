#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/settings.h"
#include "cli/show.h"
#include "http/url.h"

namespace safegate::cli {
namespace {

int list_destinations(const Arguments& arguments) {
  std::string filter = arguments.has("--troubled") ? "&troubled=true" : "";
  if (const auto part = arguments.value("--search")) filter += "&search=" + http::percent_encode(*part);
  const Json destinations = ApiClient(arguments).list("/destinations?limit=1000" + filter);
  if (printed_as_json(arguments, destinations)) return 0;
  if (destinations.empty()) {
    advise(filter.empty() ? "No destination has a backlog, is paused or has had traffic lately."
                          : "No destination matches.");
    return 0;
  }
  TextTable table({"DESTINATION", "BACKLOG", "OLDEST", "IN FLIGHT", "PAUSED", "BREAKER", "HEALTH", "LAST ERROR"});
  for (const Json& each : destinations) {
    table.add({cell(each, "destination"), cell(each, "backlog"), age_cell(each, "oldest_received_at"),
               cell(each, "in_flight"), cell(each, "paused"), cell(each, "breaker"), cell(each, "health"),
               last_error_cell(each)});
  }
  table.print();
  return 0;
}

Command destination_control_command(const std::string& verb, const char* summary) {
  const auto run = [=](const Arguments& arguments) {
    const Json row =
        ApiClient(arguments).call("POST", "/destinations/" + verb, {{"destination", arguments.operands.front()}});
    if (!printed_as_json(arguments, row)) {
      fmt::print("{} is {}d, with a backlog of {}.\n", cell(row, "destination"), verb, cell(row, "backlog"));
    }
    return 0;
  };
  return {verb,           summary, fmt::format("Example:\n  safegate destinations {} https://api.example.com", verb),
          client_flags(), run,     {"ORIGIN", 1, 1}};
}

}  // namespace

Command destinations_command() {
  const Flags listing = Flags{{"--search", "TEXT", "Only those whose origin holds this text"},
                              {"--troubled", "", "Only those that are not healthy"}} +
                        client_flags();
  return {"destinations",
          "List, pause and resume the origins that messages go to",
          R"(Without a command it lists them.

Examples:
  safegate destinations
  safegate destinations pause https://api.example.com)",
          listing,
          list_destinations,
          {},
          {{"list", "List them, with their health, backlogs and last errors",
            "Example:\n  safegate destinations list --json", listing, list_destinations},
           destination_control_command("pause", "Start no more attempts to one, also over a restart; intake goes on"),
           destination_control_command("resume", "Send its backlog")}};
}

}  // namespace safegate::cli
