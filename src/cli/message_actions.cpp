#include "cli/message_actions.h"

#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "base/base64.h"
#include "base/rough.h"
#include "cli/input.h"
#include "cli/progress_bar.h"
#include "cli/search.h"
#include "cli/settings.h"
#include "cli/show.h"

namespace safegate::cli {
namespace {

constexpr Duration kJobPollPeriod = 50ms;

struct Verb {
  std::string name;
  std::string participle;
  std::string summary;
  std::string examples;
  Flags flags = {};
};

volatile std::sig_atomic_t job_interrupted = 0;

Json edit_of(const Arguments& arguments) {
  Json fields = Json::object();
  if (const auto body = arguments.value("--body")) fields["body_base64"] = encode_base64(text_or_file(*body));
  if (const auto target = arguments.value("--target")) fields["target"] = *target;
  for (const std::string& name : arguments.values("--unset")) fields["properties"][name] = Json::array();
  for (const std::string& pair : arguments.values("--set")) {
    const size_t equals = pair.find('=');
    if (equals == pair.npos) throw Mistake("--set takes NAME=VALUE, such as http:header:content-type=text/plain");
    fields["properties"][std::string(trim(pair.substr(0, equals)))].push_back(pair.substr(equals + 1));
  }
  if (fields.empty()) throw Mistake("say what to change, with --body, --set, --unset or --target");
  return fields;
}

// What the action takes beside its messages.
Json fields_of(const Verb& verb, const Arguments& arguments) {
  if (verb.name == "edit") return edit_of(arguments);
  if (verb.name != "redirect") return Json::object();
  if (!arguments.has("--to")) throw Mistake("say where to, with --to OUTPUT; 'safegate components' lists them");
  return {{"to", *arguments.value("--to")}};
}

int act_on_ids(Api& api, const Verb& verb, const Json& fields, const Arguments& arguments) {
  Json acted = Json::array();
  int exit_code = 0;
  for (const std::string& id : arguments.operands) {
    try {
      const std::string path = "/messages" + segment(id);
      acted.push_back(verb.name == "delete" ? api.call("DELETE", path)
                                            : api.call("POST", path + "/" + verb.name, fields));
      if (!arguments.has("--json")) fmt::print("{} is {}.\n", for_terminal(trim(id)), verb.participle);
    } catch (const Refusal& refusal) {
      if (refusal.status == 401) throw;
      advise(fmt::format("safegate: {}: {}", id, refusal.what()));
      exit_code = std::max(exit_code, refusal.exit_code);
    }
  }
  if (!printed_as_json(arguments, acted) && verb.name == "edit" && !acted.empty()) {
    advise("An edit sends nothing. If it has failed, follow with 'safegate messages reprocess'.");
  }
  return exit_code;
}

// From a count that the gateway keeps. Zero if only searching would tell.
uint64_t expected_matches(Api& api, const Json& filter) {
  const auto only = [&](const char* name) { return filter.contains(name) ? filter[name][0].get<std::string>() : ""; };
  try {
    if (filter.size() == 1 && (only("queue") == "error" || only("state") == "error"))
      return api.get("/errorqueue/count");
    if (filter.size() == 1 && only("state") == "pending") return api.get("/status").at("pending");
    if (filter.size() == 2 && only("queue").starts_with("failed") && filter.contains("output")) {
      return api.get("/components" + segment(only("output")))
          .at(only("queue") == "failed" ? "failed_queue" : "failed_archive");
    }
  } catch (const Refusal&) {
    // The job's own refusal says it better, and a user may change what they may not count.
  }
  return 0;
}

Json follow_job(Api& api, Json job, ProgressBar& bar, uint64_t expected) {
  const std::string path = "/jobs" + segment(cell(job, "id"));
  // A second Ctrl-C ends the command at once.
  std::signal(SIGINT, [](int number) {
    job_interrupted = 1;
    std::signal(number, SIG_DFL);
  });
  while (job.at("state") == "running") {
    bar.show(job.at("matched"), expected);
    std::this_thread::sleep_for(kJobPollPeriod);
    job = job_interrupted != 0 && job.at("cancelled") == false ? api.call("POST", path + "/cancel") : api.get(path);
  }
  bar.wipe();
  return job;
}

int act_on_search(Api& api, const Verb& verb, Json order, const Json& filter, const Arguments& arguments) {
  ProgressBar bar(verb.name, ProgressBar::Unit::messages);
  const uint64_t expected = bar.is_shown() ? expected_matches(api, filter) : 0;
  order.update({{"action", verb.name}, {"filter", filter}, {"all", arguments.has("--all")}});
  Json job = api.call("POST", "/jobs", order);
  if (arguments.has("--no-wait")) {
    if (!printed_as_json(arguments, job)) fmt::print("{}\n", cell(job, "id"));
    return 0;
  }
  job = follow_job(api, std::move(job), bar, expected);
  const bool was_cancelled = job.at("cancelled"), has_failures = !job.at("last_error").is_null();
  if (!printed_as_json(arguments, job)) {
    fmt::print("{} {}{}.\n", counted(job.at("done"), "message"), verb.participle,
               was_cancelled ? " before the job was cancelled" : "");
  }
  if (job.at("matched") == 0) warn_of_unknown_output(api, arguments);
  if (has_failures) {
    advise(fmt::format("safegate: {} could not be; the last was {}", cell(job, "failed"), cell(job, "last_error")));
  }
  return was_cancelled || has_failures ? kFailureExit : 0;
}

int count_matches(Api& api, const Json& filter, const Arguments& arguments) {
  ProgressBar bar("count", ProgressBar::Unit::messages);
  uint64_t matched = 0;
  api.each(search_path(filter, UINT64_MAX), [&](const Json&) {
    bar.show(++matched, 0);
    return true;
  });
  bar.wipe();
  if (!printed_as_json(arguments, {{"matched", matched}})) {
    fmt::print("The search finds {}. Nothing was changed.\n", counted(matched, "message"));
  }
  return 0;
}

int act(const Verb& verb, const Arguments& arguments) {
  const Json filter = filter_of(arguments);
  const bool by_search = !filter.empty() || arguments.has("--all");
  if (by_search == !arguments.operands.empty()) {
    throw Mistake(by_search ? "give either ids or a search, not both"
                            : "say which messages: their ids, a search such as --queue error, or --all");
  }
  if (!by_search && arguments.has("--dry-run")) throw Mistake("--dry-run counts a search, and takes no ids");
  Json fields = fields_of(verb, arguments);
  Api api(arguments);
  if (!by_search) return act_on_ids(api, verb, fields, arguments);
  if (arguments.has("--dry-run")) return count_matches(api, filter, arguments);
  return act_on_search(api, verb, std::move(fields), filter, arguments);
}

}  // namespace

std::vector<Command> message_actions() {
  const Verb verbs[] = {
      {"reprocess", "reprocessed", "Try again where it failed, with fresh retries", "--queue error --since 2h"},
      {"retry-now", "hurried", "End the wait for the next attempt", "--state pending --destination https://a.example"},
      {"redirect",
       "redirected",
       "Move to another output",
       "--queue error --output upload --to backup",
       {{"--to", "OUTPUT", "The output"}}},
      {"reinject", "reinjected", "Start again from the input, with any edits", "--output upload --since 1h"},
      {"edit",
       "edited",
       "Change the body, properties or target; the original is kept",
       "--queue error --set http:header:content-type=text/xml",
       {{"--body", "TEXT", "The new body, or @FILE, or @- for standard input"},
        {"--set", "NAME=VALUE", "Set a property; http:header:NAME is a header. May be repeated"},
        {"--unset", "NAME", "Remove a property. May be repeated"},
        {"--target", "URL", "A new target for an http-safe message or a callback"}}},
      {"cancel", "cancelled", "End without another attempt", "--state pending --output upload --dry-run"},
      {"delete", "deleted", "Remove for good what is not pending", "--queue error --until 30d"},
  };
  const Flags on_a_search = {{"--all", "", "Act on every stored message"},
                             {"--dry-run", "", "Only count what the search finds"},
                             {"--no-wait", "", "Print the id of the search's job, and leave it running"}};
  std::vector<Command> commands;
  for (const Verb& verb : verbs) {
    commands.push_back({verb.name,
                        verb.summary,
                        fmt::format("It takes ids of messages or copies, or a search. A search runs as a job in the "
                                    "gateway;\nCtrl-C cancels that, and what it has done stays done.\n\n"
                                    "Example:\n  safegate messages {} {}",
                                    verb.name, verb.examples),
                        verb.flags + on_a_search + search_flags() + client_flags(),
                        [verb](const Arguments& arguments) { return act(verb, arguments); },
                        {"[ID...]", 0, SIZE_MAX}});
  }
  return commands;
}

}  // namespace safegate::cli
