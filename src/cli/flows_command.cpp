#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/settings.h"
#include "cli/show.h"
#include "http/url.h"

namespace safegate::cli {
namespace {

int list_flows(const Arguments& arguments) {
  std::string filter;
  if (arguments.has("--paused")) filter += "&paused=true";
  if (arguments.has("--troubled")) filter += "&troubled=true";
  if (const auto sender = arguments.value("--sender")) filter += "&sender=" + http::percent_encode(*sender);
  if (const auto part = arguments.value("--search")) filter += "&search=" + http::percent_encode(*part);
  const Json flows = ApiClient(arguments).list("/flows?limit=1000" + filter);
  if (printed_as_json(arguments, flows)) return 0;
  if (flows.empty()) {
    advise(filter.empty() ? "No flow has a backlog, is paused or has had traffic lately." : "No flow matches.");
    return 0;
  }
  TextTable table(
      {"SENDER", "FLOW", "BACKLOG", "OLDEST", "IN FLIGHT", "CONCURRENCY", "RATE", "BREAKER", "HEALTH", "LAST ERROR"});
  for (const Json& each : flows) {
    table.add({cell(each, "sender"), cell(each, "flow"), cell(each, "backlog"), age_cell(each, "oldest_received_at"),
               cell(each, "in_flight"), cell(each, "concurrency"), cell(each, "rate"), cell(each, "breaker"),
               cell(each, "health"), last_error_cell(each)});
  }
  table.print();
  return 0;
}

// A forgotten --sender is no mistake to the gateway, since anonymous senders may have a flow of the same name.
void advise_on_named_flows(ApiClient& api, const std::string& verb, const std::string& flow) {
  for (const Json& each : api.list("/flows?limit=1000&search=" + http::percent_encode(flow))) {
    if (each.at("flow") != flow || each.at("sender").is_null()) continue;
    advise(fmt::format("The flow {0} of {1} is unchanged. To {2} that one, add --sender {1}.", cell(each, "flow"),
                       cell(each, "sender"), verb));
  }
}

Command flow_control_command(const std::string& verb, const char* summary) {
  const auto run = [=](const Arguments& arguments) {
    const Json order = {{"sender", arguments.value("--sender").value_or("")}, {"flow", arguments.operands.front()}};
    ApiClient api(arguments);
    const Json row = api.call("POST", "/flows/" + verb, order);
    if (!printed_as_json(arguments, row)) {
      fmt::print("The flow {} {} is {}d, with a backlog of {}.\n", cell(row, "flow"),
                 row.at("sender").is_null() ? "without a sender" : "of " + cell(row, "sender"), verb,
                 cell(row, "backlog"));
      if (!arguments.has("--sender")) advise_on_named_flows(api, verb, row.at("flow"));
    }
    return 0;
  };
  const Flags flags = Flags{{"--sender", "NAME", "The flow's sender, if that has a name"}} + client_flags();
  return {verb,  summary, fmt::format("Example:\n  safegate flows {} cust-7 --sender billing", verb),
          flags, run,     {"FLOW", 1, 1}};
}

}  // namespace

Command flows_command() {
  const Flags listing = Flags{{"--sender", "NAME", "Only this sender's"},
                              {"--search", "TEXT", "Only those whose name holds this text"},
                              {"--paused", "", "Only those that are paused"},
                              {"--troubled", "", "Only those that are not healthy"}} +
                        client_flags();
  return {"flows",
          "List, pause and resume the flows that messages belong to",
          R"(Without a command it lists them.

Examples:
  safegate flows --troubled
  safegate flows pause cust-7 --sender billing)",
          listing,
          list_flows,
          {},
          {{"list", "List them, with their health, backlogs, limits and last errors",
            "Example:\n  safegate flows list --sender billing --json", listing, list_flows},
           flow_control_command("pause", "Start no more attempts for one, also over a restart; intake goes on"),
           flow_control_command("resume", "Send its backlog")}};
}

}  // namespace safegate::cli
