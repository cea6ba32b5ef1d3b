#include "bench/command_line.h"

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/version.h"
#include "bench/receive.h"
#include "bench/run.h"
#include "bench/scenarios.h"
#include "bench/values.h"

namespace safegate::bench {
namespace {

constexpr uint64_t kMaxMessages = 10'000'000'000;
constexpr uint64_t kMaxConnections = 50'000;

constexpr const char* kOverallFooter = R"(Examples:
  safegate-bench run                    ten seconds of load on the gateway that `make run` starts
  safegate-bench receive                print what is sent to http://127.0.0.1:9000
  safegate-bench compare                safegate beside nginx and HAProxy
  safegate-bench run --help             a subcommand's options

Exit code: 0 if all is well, 1 if a message was lost or altered, 2 if it could not run, 3 if a goal was missed.)";

constexpr const char* kRunFooter = R"(Examples:
  safegate-bench run --duration 30s --callbacks
  safegate-bench run --rate 5000 --size 300B:9,64KiB:1
  safegate-bench run --fail 20% --retry-interval 100ms --down-after 2s --down-for 3s
  safegate-bench run --path /in/orders --listen 127.0.0.1:9000
  safegate-bench run --gateway http://gw:55672 --token SECRET --listen 0.0.0.0:9000 --advertise my-host

Ctrl-C ends the sending early and still gives the report.)";

// Declares the options of one subcommand. What they are read into must outlive the parsing.
class SubcommandBuilder {
 public:
  SubcommandBuilder(CLI::App& app, const char* name, const char* about) : app_(*app.add_subcommand(name, about)) {}

  CLI::App* operator->() { return &app_; }
  void group(const char* name) { app_.option_defaults()->group(name); }

  template <typename Field, typename Parse>
  CLI::Option* parsed(const char* name, const char* type, Field& field, Parse parse, const std::string& shown,
                      const std::string& help) {
    const auto read = [name = std::string(name), &field, parse](const std::string& text) {
      auto value = parse(text);
      if (!value) throw CLI::ValidationError(name, value.error().message);
      field = std::move(*value);
    };
    return app_.add_option_function<std::string>(name, read, shown.empty() ? help : help + " [" + shown + "]")
        ->type_name(type);
  }

  void count(const char* name, uint64_t& field, uint64_t minimum, uint64_t maximum, const char* help) {
    const auto parse = [minimum, maximum](std::string_view text) { return parse_count(text, minimum, maximum); };
    parsed(name, "N", field, parse, field == 0 ? "" : std::to_string(field), help);
  }

  CLI::Option* time(const char* name, Duration& field, Duration minimum, const char* help) {
    const auto parse = [minimum](std::string_view text) { return parse_time(text, minimum); };
    return parsed(name, "TIME", field, parse, field == Duration::zero() ? "" : format_duration(field), help);
  }

  CLI::Option* address(const char* name, net::Address& field, const char* help) {
    const auto parse = [](std::string_view text) { return net::Address::parse(trim(text)); };
    return parsed(name, "IP:PORT", field, parse, field.text(), help);
  }

  void text(const char* name, const char* type, std::string& field, const char* help) {
    parsed(
        name, type, field, [](const std::string& value) { return Result<std::string>(value); }, field, help);
  }

  void sizes(SizeMix& field) {
    parsed("-s,--size", "SIZES", field, SizeMix::parse, field.text(), "Body size, or a mix as SIZE:WEIGHT,...");
  }

  void testbed(TestbedOptions& options) {
    count("-c,--connections", options.connections, 1, kMaxConnections, "Connections to send on");
    sizes(options.sizes);
    time("--settle", options.settle, 1ms, "Call the rest lost after this long without progress");
    text("--safegate", "FILE", options.safegate, "The gateway to start [the one beside this program]");
    text("--scratch", "DIR", options.scratch, "Where to make its data folder, which is removed afterwards");
  }

  void duration(TestbedOptions& options) {
    time("-d,--duration", options.duration, 100ms, "Length of each measurement of a rate");
  }
  void proxies(ProxyPrograms& programs) {
    for (const ProxyKind& kind : proxy_kinds()) {
      const std::string flag = "--" + kind.name;
      const std::string about = "The " + kind.label + " to start [/usr/sbin/" + kind.name + ", or the one in PATH]";
      text(flag.c_str(), "PROGRAM", programs[kind.name], about.c_str());
    }
  }
  void only(std::set<std::string>& chosen, const std::vector<std::string>& names, const char* help) {
    app_.add_option("--only", chosen, help)->type_name("NAME,...")->delimiter(',')->check(CLI::IsMember(names));
  }
  void shards(TestbedOptions& options) { count("--shards", options.shards, 1, 256, "Shards of the gateway"); }

 private:
  CLI::App& app_;
};

void declare_load(SubcommandBuilder& command, RunOptions& options) {
  command.group("Load");
  command.count("-c,--connections", options.load_options.connections, 1, kMaxConnections, "Connections to send on");
  command.count("-r,--rate", options.load_options.rate, 1, 10'000'000,
                "Messages a second [as fast as they are accepted]");
  const auto time = [](std::string_view text) { return parse_time(text, 1ms); };
  command.parsed("-d,--duration", "TIME", options.duration, time, "10s, without --messages", "How long to send");
  const auto count = [](std::string_view text) { return parse_count(text, 1, kMaxMessages); };
  command.parsed("-n,--messages", "N", options.load_options.messages, count, "", "Stop when this many are accepted");
  command.sizes(options.workload.sizes);
  command.time("--timeout", options.workload.timeout, 1ms, "Longest wait for an acknowledgement");
  command.time("--settle", options.settle, 1ms, "Call the rest lost after this long without progress");
}

void declare_requests(SubcommandBuilder& command, RunOptions& options) {
  Workload& workload = options.workload;
  command.group("Requests");
  command.text("-g,--gateway", "URL", options.gateway, "The gateway");
  command.text("--path", "PATH", options.path, "Intake path, such as /in/NAME [/http-safe/in]");
  command->add_flag("--proxy", options.proxy, "It is a plain proxy in front of --listen: any 2xx counts as accepted");
  command->add_flag("--http2", workload.http2, "Send in HTTP/2; --connections then counts streams");
  command.parsed("--token", "TOKEN", options.token, parse_header_value, "", "Sent as X-SAFE-Token")
      ->envname("SAFEGATE_BENCH_TOKEN");
  command.parsed("-X,--method", "METHOD", workload.method, parse_method, workload.method, "Request method");
  const auto add_headers = [&workload](const std::vector<std::string>& headers) {
    for (const std::string& header : headers) {
      const Result<std::string> line = parse_header_line(header);
      if (!line) throw CLI::ValidationError("--header", line.error().message);
      workload.headers += *line;
    }
  };
  command->add_option_function<std::vector<std::string>>("-H,--header", add_headers, "A header to add; may be repeated")
      ->type_name("'NAME: VALUE'")
      ->allow_extra_args(false);
  command.count("--retries", workload.retries, 0, 1'000'000, "Sent as X-SAFE-Max-Retries");
  command.time("--retry-interval", workload.retry_interval, 10ms, "Sent as X-SAFE-Retry-Interval");
  command->add_flag("--callbacks", workload.callbacks, "Ask for a callback for each message, and check that it comes");
  command->add_flag_callback(
      "--dedup", [&workload] { workload.dedup_keys = workload.repeats = true; },
      "Send dedup keys and repeats, and check that each message gets one id");
  command.count("--order-keys", workload.order_keys, 1, 1'000'000, "Send this many order keys, and check the order");
}

void declare_target(SubcommandBuilder& command, RunOptions& options) {
  Workload& workload = options.workload;
  command.group("Target");
  command.address("-l,--listen", workload.listen, "The target's address; port 0 picks a free one");
  command.parsed("--callback-listen", "IP:PORT", workload.callback_listen, net::Address::parse,
                 "a free port beside --listen", "The callback receiver's address");
  command.parsed("--advertise", "HOST", workload.advertise, parse_host, "", "The gateway's name for this machine");
  command.text("--target-path", "PATH", options.target_path, "The path at which messages must arrive");
  command.count("--destinations", workload.destinations, 1, Workload::kMaxDestinations,
                "127.x.y.z addresses to spread over");
  command.time("--delay", workload.delay, {}, "Answer this late");
  command.parsed("--fail", "SHARE", workload.fail_share, parse_share_of_one, "", "Answer 503 to this share, as 10%");
  CLI::Option* down_for = command.time("--down-for", options.down_for, {}, "Refuse connections for this long");
  command.time("--down-after", options.down_after, {}, "When --down-for begins [at the start]")->needs(down_for);
}

// Every subcommand, with the options that it reads into. Parsing leaves the chosen one's work in `chosen`.
struct CommandLine {
  CommandLine() {
    app.set_version_flag("--version", std::string("safegate-bench ") + version());
    app.require_subcommand(0, 1);
    app.get_formatter()->column_width(32);
    declare_run();
    declare_receive();
    declare_scenarios();
    // The footer is set last, since a subcommand would inherit it.
    app.footer(kOverallFooter);
  }

  void declare_run() {
    SubcommandBuilder command(app, "run", "Send load through a running gateway, and account for every message");
    command->footer(kRunFooter);
    reports(command, [this, subcommand = command.operator->()]() -> Result<Report> {
      if (subcommand->count("--callback-listen") == 0) run.workload.callback_listen.ip = run.workload.listen.ip;
      const Result<RunResult> result = run_load(run);
      if (!result) return result.error();
      return describe(*result);
    });
    declare_requests(command, run);
    declare_load(command, run);
    declare_target(command, run);
  }

  void declare_receive() {
    SubcommandBuilder command(app, "receive", "Be a target or a callback receiver, and print what arrives");
    command->footer("Example:\n  safegate-bench receive --listen 127.0.0.1:9000 --fail-first 2 --reply booked");
    command.address("-l,--listen", receiving.listen, "Its address; port 0 picks a free one");
    command.count("--status", receiving.status, 200, 599, "The status to answer with");
    command.text("--reply", "TEXT", receiving.reply, "The body to answer with");
    command.count("--fail-first", receiving.fail_first, 0, kMaxMessages, "Answer 503 to this many first");
    command.count("-n,--count", receiving.count, 1, kMaxMessages, "Exit after this many requests [at Ctrl-C]");
    command->callback([this] {
      chosen = [this]() -> Result<Report> {
        BENCH_TRY(receive(receiving));
        return Report{};
      };
    });
  }

  void declare_scenarios() {
    SubcommandBuilder versus = scenario("compare", "Start safegate, nginx and HAProxy in turn, and compare them",
                                        "--rounds 11 --size 4KiB", comparing, compare);
    versus.count("--rounds", comparing.rounds, 1, 1000, "Rounds of each");
    versus.duration(comparing.testbed);
    versus.proxies(comparing.proxies);
    versus->add_flag("--http2", comparing.http2, "Compare HTTP/2 on both sides with HTTP/1.1, and with HAProxy's");

    SubcommandBuilder table =
        scenario("speed", "Start safegate, nginx and HAProxy in turn, and judge each kind of traffic by its goal",
                 "--rounds 11 --only 1kib,tls", speeding, speed);
    // Each row of the speed scenario sets its own connections and size.
    for (const char* name : {"--connections", "--size"}) table->remove_option(table->get_option(name));
    table.count("--rounds", speeding.rounds, 1, 1000, "Rounds of each");
    table.duration(speeding.testbed);
    table.proxies(speeding.proxies);
    table.only(speeding.only, speed_row_names(), "The rows to measure [all]");

    SubcommandBuilder joined =
        scenario("cluster", "Start a broker and a gateway on one core, and measure what each costs", "--rounds 11",
                 clustering, cluster);
    joined.count("--rounds", clustering.rounds, 1, 1000, "Measurements");
    joined.duration(clustering.testbed);
    joined->add_flag("--dedup", clustering.dedup, "Give each message a dedup key, so that it goes through the log");
    joined.text("--scratch-server", "FILE", clustering.scratch_server,
                "What starts RabbitMQ [../tools/scratch-server, from this program's folder]");

    SubcommandBuilder down = scenario("outage", "Start a gateway, and build a backlog for a target that is down",
                                      "--messages 500000 --destinations 10000", outages, outage);
    down.count("-n,--messages", outages.messages, 100, kMaxMessages, "Size of the backlog");
    down.count("--destinations", outages.destinations, 1, Workload::kMaxDestinations, "Destinations to spread it over");
    down.time("--retry-interval", outages.retry_interval, 100ms, "Time between a message's attempts");
    down.duration(outages.testbed);
    down.shards(outages.testbed);

    SubcommandBuilder cycle =
        scenario("churn", "Start a gateway, fill and drain it in rounds, and watch its store and commits",
                 "--rounds 5 --messages 50000", churning, churn);
    cycle.count("--rounds", churning.rounds, 2, 1000, "Rounds of fill and drain");
    cycle.count("-n,--messages", churning.messages, 1, kMaxMessages, "Messages in each round");
    cycle.count("--stay", churning.stay, 0, 10'000, "Messages in each round that are never delivered");
    cycle.time("--retry-interval", churning.retry_interval, 100ms, "Time between a message's attempts");
    cycle.shards(churning.testbed);

    SubcommandBuilder ways =
        scenario("routes", "Start a gateway, and compare http-safe with a route and with a failover", "--rounds 11",
                 routing, routes);
    ways.count("--rounds", routing.rounds, 1, 1000, "Rounds of each");
    ways.duration(routing.testbed);
    ways.shards(routing.testbed);

    SubcommandBuilder keyed =
        scenario("controls", "Start a gateway, and compare plain traffic with keyed and signed traffic",
                 "--rounds 11 --keys 500000", controlling, controls);
    keyed.count("--rounds", controlling.rounds, 1, 1000, "Rounds of each");
    keyed.count("--keys", controlling.keys, 1, kMaxMessages, "Dedup keys in the full window");
    keyed.duration(controlling.testbed);
    keyed.shards(controlling.testbed);

    SubcommandBuilder filters =
        scenario("scripts", "Start a gateway, and compare a route with and without a script filter", "--rounds 11",
                 scripting, scripts);
    filters.count("--rounds", scripting.rounds, 1, 1000, "Rounds of each");
    filters.duration(scripting.testbed);
    filters.shards(scripting.testbed);

    scenario("folder", "Start a gateway, and time how fast it empties a folder", "--files 10000", polling, folder)
        .count("--files", polling.files, 1, 10'000'000, "Files in the folder");

    SubcommandBuilder traced =
        scenario("traces", "Start a gateway, and compare http-safe traffic with and without tracing", "--rounds 11",
                 tracing, traces);
    traced.count("--rounds", tracing.rounds, 1, 1000, "Rounds of each");
    traced.duration(tracing.testbed);
    traced.shards(tracing.testbed);

    SubcommandBuilder shared =
        scenario("neighbours", "Start a gateway, and measure a healthy sender beside others that hang or flood",
                 "--only hanging,uploads --scale 10%", sharing, neighbours);
    shared.only(sharing.only, neighbour_case_names(), "The cases to run [all]");
    shared.parsed("--scale", "SHARE", sharing.scale, parse_share_of_one, "100%",
                  "Use this share of the targets, uploads, flows and destinations");
    shared.count("-r,--rate", sharing.rate, 1, 10'000'000, "The healthy sender's messages a second, for lateness");
    shared.count("--rounds", sharing.rounds, 1, 1000, "Measurements of each rate");
    shared.duration(sharing.testbed);
    shared.shards(sharing.testbed);

    SubcommandBuilder hooks =
        scenario("webhooks", "Start a gateway, and send webhooks to the endpoints of many applications",
                 "--only ten,size --scale 10%", hooking, webhooks);
    // Each case sets its own size of payload.
    hooks->remove_option(hooks->get_option("--size"));
    hooks.only(hooking.only, webhook_case_names(), "The cases to run [all]");
    hooks.parsed("--scale", "SHARE", hooking.scale, parse_share_of_one, "100%",
                 "Use this share of the applications and attempts");
    hooks.count("--rounds", hooking.rounds, 1, 1000, "Rounds of each");
    hooks.duration(hooking.testbed);
    hooks.shards(hooking.testbed);

    SubcommandBuilder errors = scenario("error-queue", "Start a gateway, then search and reprocess a large Error Queue",
                                        "--messages 100000", erring, error_queue);
    errors.count("-n,--messages", erring.messages, 100, kMaxMessages, "Entries in the Error Queue");
    errors.duration(erring.testbed);
    errors.shards(erring.testbed);

    SubcommandBuilder patients =
        scenario("property-search", "Start a gateway, fill its history, and search it by an indexed property",
                 "--messages 100000", seeking, property_search);
    patients->remove_option(patients->get_option("--size"));
    patients.count("-n,--messages", seeking.messages, 2000, kMaxMessages, "Messages in the history");
    patients.shards(seeking.testbed);

    SubcommandBuilder lasting =
        scenario("soak", "Start a gateway, and watch it for growth under steady traffic and faults", "--duration 2h",
                 soaking, soak);
    lasting.time("-d,--duration", soaking.length, 10s, "How long to send");
    lasting.count("-r,--rate", soaking.rate, 3, 10'000'000, "Messages a second");
    lasting.shards(soaking.testbed);
  }

  template <typename Options>
  SubcommandBuilder scenario(const char* name, const char* about, const char* example, Options& options,
                             Result<Report> (*work)(const Options&)) {
    SubcommandBuilder command(app, name, about);
    command->footer(std::string("Example:\n  safegate-bench ") + name + " " + example);
    reports(command, [&options, work] { return work(options); });
    command.testbed(options.testbed);
    return command;
  }

  void reports(SubcommandBuilder& command, const std::function<Result<Report>()>& work) {
    command->add_flag("--json", json, "Print the report as JSON");
    command->callback([this, work] { chosen = work; });
  }

  CLI::App app{"A load generator, target and callback receiver in one, for safegate.", "safegate-bench"};
  std::function<Result<Report>()> chosen;
  bool json = false;
  RunOptions run;
  ReceiveOptions receiving;
  CompareOptions comparing;
  SpeedOptions speeding;
  ClusterOptions clustering;
  OutageOptions outages;
  ChurnOptions churning;
  RoutesOptions routing;
  FolderOptions polling;
  ControlsOptions controlling;
  RoutesOptions scripting;
  RoutesOptions tracing;
  NeighboursOptions sharing;
  WebhooksOptions hooking;
  ErrorQueueOptions erring;
  PropertySearchOptions seeking;
  SoakOptions soaking;
};

}  // namespace

int run_command_line(int argc, const char* const* argv, std::ostream& out, std::ostream& err) {
  constexpr int kCouldNotRun = static_cast<int>(ExitCode::could_not_run);
  CommandLine program;
  try {
    program.app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return program.app.exit(error, out, err) == 0 ? 0 : kCouldNotRun;
  }
  if (!program.chosen) {
    err << program.app.help();
    return kCouldNotRun;
  }

  const Result<Report> report = program.chosen();
  if (!report) {
    err << "safegate-bench: " << report.error().message << '\n';
    const nlohmann::json failure = {{"ok", false}, {"error", report.error().message}};
    if (program.json) out << failure.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
    return kCouldNotRun;
  }
  out << (program.json ? report->json : report->text);
  return static_cast<int>(report->exit_code);
}

}  // namespace safegate::bench
