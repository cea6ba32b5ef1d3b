#include "cli/message_actions.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "cli/input.h"
#include "cli/job_runner.h"
#include "cli/search.h"
#include "cli/settings.h"
#include "cli/show.h"

namespace safegate::cli {
namespace {

struct ActionCommand {
  std::string name;
  std::string participle;
  std::string summary;
  std::string examples;
  Flags flags = {};
};

Json edit_of(const Arguments& arguments) {
  Json fields = Json::object();
  if (const auto body = arguments.value("--body")) fields["body_base64"] = encode_base64(text_or_file(*body));
  if (const auto target = arguments.value("--target")) fields["target"] = *target;
  for (const std::string& name : arguments.values("--unset")) fields["properties"][name] = Json::array();
  for (const std::string& pair : arguments.values("--set")) {
    const size_t equals = pair.find('=');
    if (equals == pair.npos) throw UsageError("--set takes NAME=VALUE, such as http:header:content-type=text/plain");
    fields["properties"][std::string(trim(pair.substr(0, equals)))].push_back(pair.substr(equals + 1));
  }
  if (fields.empty()) throw UsageError("say what to change, with --body, --set, --unset or --target");
  if (const auto then = arguments.value("--then")) fields["then"] = *then;
  return fields;
}

// Returns the fields of the request's body that are particular to the action.
Json fields_of(const ActionCommand& verb, const Arguments& arguments) {
  if (verb.name == "edit") return edit_of(arguments);
  if (verb.name != "redirect") return Json::object();
  if (!arguments.has("--to")) throw UsageError("say where to, with --to OUTPUT; 'safegate components' lists them");
  return {{"to", *arguments.value("--to")}};
}

int act_on_ids(ApiClient& api, const ActionCommand& verb, const Json& fields, const Arguments& arguments) {
  Json acted = Json::array();
  int exit_code = 0;
  for (const std::string& id : arguments.operands) {
    try {
      const std::string path = "/messages" + segment(id);
      acted.push_back(verb.name == "delete" ? api.call("DELETE", path)
                                            : api.call("POST", path + "/" + verb.name, fields));
      if (arguments.has("--json")) continue;
      fmt::print("{} is {}.\n", for_terminal(trim(id)),
                 acted.back().at("copies") == 0 ? "due already" : verb.participle);
      advise_of_notices(acted.back());
    } catch (const ApiError& refusal) {
      if (refusal.status == 401) throw;
      advise(fmt::format("safegate: {}: {}", id, refusal.what()));
      exit_code = std::max(exit_code, refusal.exit_code);
    }
  }
  if (!printed_as_json(arguments, acted) && verb.name == "edit" && !arguments.has("--then") && !acted.empty()) {
    advise(
        "A message that waits goes out as edited. Otherwise follow with 'safegate messages reprocess' if it has "
        "failed, or 'resend' if it has ended.");
  }
  return exit_code;
}

int act(const ActionCommand& verb, const Arguments& arguments) {
  const Json filter = filter_of(arguments);
  const bool chooses_output = (verb.name == "resend" || verb.name == "reprocess") && !arguments.operands.empty() &&
                              filter.size() == 1 && filter.contains("output");
  const bool by_search = (!filter.empty() && !chooses_output) || arguments.has("--all");
  if (by_search == !arguments.operands.empty()) {
    throw UsageError(by_search ? "give either ids or a search, not both"
                               : "say which messages: their ids, a search such as --queue error, or --all");
  }
  if (!by_search && arguments.has("--dry-run")) throw UsageError("--dry-run counts a search, and takes no ids");
  if (!by_search && arguments.has("--as-of")) throw UsageError("--as-of limits a search, and takes no ids");
  Json body = fields_of(verb, arguments);
  if (chooses_output) body["output"] = *arguments.value("--output");
  ApiClient api(arguments);
  if (!by_search) return act_on_ids(api, verb, body, arguments);
  body.update({{"action", verb.name}, {"filter", filter}, {"all", arguments.has("--all")}});
  if (const auto as_of = arguments.value("--as-of")) body["as_of"] = *as_of;
  if (verb.name == "retry-now" && arguments.has("--delayed")) body["delayed"] = true;
  if (arguments.has("--dry-run")) return preview_job(api, std::move(body), verb.participle, arguments);
  return run_job(api, body, verb.participle, arguments);
}

}  // namespace

std::vector<Command> message_actions() {
  const ActionCommand verbs[] = {
      {"reprocess", "reprocessed", "Try again where it failed, with fresh retries", "--queue error --since 2h"},
      {"resend", "resent", "Send once more to the output that had it, and nowhere else", "--output upload --since 1h"},
      {"retry-now",
       "hurried",
       "End the wait for the next attempt",
       "--state pending --destination https://a.example",
       {{"--delayed", "", "With a search, also end the delays that senders asked for"}}},
      {"redirect",
       "redirected",
       "Move to another output",
       "--queue error --output upload --to backup",
       {{"--to", "OUTPUT", "The output"}}},
      {"reinject", "reinjected", "Start whole messages again from the input, with any edits", "--since 1h"},
      {"edit",
       "edited",
       "Change the body, properties or target; the original is kept",
       "--queue error --set http:header:content-type=text/xml",
       {{"--body", "TEXT", "The new body, or @FILE, or @- for standard input"},
        {"--set", "NAME=VALUE", "Set a property; http:header:NAME is a header. May be repeated"},
        {"--unset", "NAME", "Remove a property. May be repeated"},
        {"--target", "URL", "A new target for an http-safe message or a callback"},
        {"--then", "ACTION", "reprocess or resend: both happen, or neither"}}},
      {"cancel", "cancelled", "End without another attempt", "--state pending --output upload --dry-run"},
      {"delete", "deleted", "Remove for good what is not pending", "--queue error --until 30d"},
  };
  const Flags on_a_search = {{"--all", "", "Act on every stored message"},
                             {"--dry-run", "", "Only count the copies that it would change, by output"},
                             {"--as-of", "TIME", "Act only on what --dry-run counted at that time"},
                             {"--no-wait", "", "Print the id of the search's job, and leave it running"}};
  std::vector<Command> commands;
  for (const ActionCommand& verb : verbs) {
    commands.push_back(
        {verb.name,
         verb.summary,
         fmt::format(
             "It takes ids of messages or copies, or a search. A search selects copies, and runs as a job in the\n"
             "gateway, oldest first. Ctrl-C cancels that, and what it has done stays done.\n\n"
             "Example:\n  safegate messages {} {}",
             verb.name, verb.examples),
         verb.flags + on_a_search + search_flags() + client_flags(),
         [verb](const Arguments& arguments) { return act(verb, arguments); },
         {"[ID...]", 0, SIZE_MAX}});
  }
  return commands;
}

}  // namespace safegate::cli
