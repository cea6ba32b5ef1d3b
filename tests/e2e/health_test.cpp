// What the API and the command line say is wrong.
#include <csignal>

#include "cli_support.h"
#include "health_support.h"

namespace safegate::test::api {
namespace {

using testing::ContainsRegex;

const std::string kHealthBin = "[output.bin]\ntype = 'sink'\n";

std::string watcher(const std::string& name, const std::string& rights) {
  return "[user." + name + "]\ntoken = '" + name + "'\nrights = { " + rights + " }\n";
}

void deliver_order(const Gateway& gateway) { gateway.await_state(gateway.post("/in/orders"), "finished"); }

TEST(Health, ADeadTargetBehindAFallbackIsFailingUntilItAnswersWhateverRestartsComeBetween) {
  Target target(answer(503));
  Gateway gateway(
      {.config = orders_to("'a'") + http_output("a", target, "on_failure = 'bin'") + kHealthBin, .shards = 3});
  EXPECT_THAT(problems_of(gateway), IsEmpty());
  EXPECT_THAT(output_of(gateway, {"status"}), HasSubstr("All is well"));
  post_orders(gateway, 30);
  gateway.await_count("finished", 30);

  for (int run = 0; run < 2; ++run) {
    const Json health = gateway.api("/api/health");
    ASSERT_THAT(problems_in(health), ElementsAre("failing a " + target.origin()));
    EXPECT_EQ(health.at("problems").at(0).at("status"), 503);
    EXPECT_EQ(health.at("problems").at(0).at("count"), 30);
    for (const Json& row : {destination_row(gateway, target), component(gateway, "a")}) {
      EXPECT_EQ(row.at("health"), "failing");
      EXPECT_EQ(row.at("troubled"), true);
      EXPECT_THAT(row.at("last_error").get<std::string>(), HasSubstr("503"));
    }
    gateway.crash_and_restart();
  }
  EXPECT_THAT(output_of(gateway, {"status"}),
              AllOf(ContainsRegex("failing .*" + target.origin() + ".*503"), Not(HasSubstr("All is well"))));
  EXPECT_THAT(output_of(gateway, {"destinations", "--troubled"}), ContainsRegex(target.origin() + ".* failing "));
  EXPECT_THAT(output_of(gateway, {"components"}), ContainsRegex("\na +output +http +running +failing "));

  // One store gets the success, while the others still have failures.
  target.behave(answer(200));
  deliver_order(gateway);
  for (int run = 0; run < 2; ++run) {
    EXPECT_THAT(problems_of(gateway), IsEmpty());
    EXPECT_EQ(destination_row(gateway, target).at("health"), "healthy");
    EXPECT_EQ(json_of(gateway, {"status"}).at("health").at("ok"), true);
    gateway.crash_and_restart();
  }
}

TEST(Health, ATargetThatHasRecoveredIsHealthyThoughADelayedMessageAndARetryStillWait) {
  Target target(in_turn({answer(503), answer(200)}));
  Gateway gateway;
  gateway.submit({.target = target.url(), .headers = {{"X-SAFE-Delay", "1h"}}});
  gateway.await_events(gateway.submit({.target = target.url(), .retries = 1, .interval = "1h"}), "attempt");
  EXPECT_EQ(destination_row(gateway, target).at("health"), "failing");
  gateway.await_state(gateway.submit({.target = target.url()}), "finished");
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(destination_row(gateway, target).at("backlog"), 2);
    EXPECT_EQ(destination_row(gateway, target).at("troubled"), false);
    EXPECT_THAT(output_of(gateway, {"status"}), HasSubstr("All is well"));
    gateway.crash_and_restart();
  }
}

TEST(Health, AMessageWithNoRetriesLeavesItsDestinationFailingAndTheErrorQueueListed) {
  const Target down(answer(200), {.up = false});
  Gateway gateway;
  const std::string id = gateway.submit({.target = down.url()});
  gateway.await_error(id);
  gateway.crash_and_restart();
  EXPECT_THAT(problems_of(gateway), ElementsAre("failing forward " + down.origin(), "error_queue forward"));
  act(gateway, id, "cancel");
  EXPECT_THAT(problems_of(gateway), ElementsAre("failing forward " + down.origin()));
}

TEST(Health, OutputsAndFiltersWithoutADestinationFailToo) {
  const Target down(answer(200), {.up = false});
  Gateway gateway({.config = orders_to("['lab', 'check']") + kHealthBin + watcher("guard", "default = 'control'") +
                             "[output.lab]\ntype = 'tcp'\nhost = '127.0.0.1'\nport = " + std::to_string(down.port()) +
                             "\nretry = { max = 0 }\non_failure = 'bin'\n"
                             "[filter.check]\ntype = 'script'\nto = 'bin'\non_failure = 'bin'\n"
                             "script = 'throw new Error(\"DOE^JANE\")'\n"});
  deliver_order(gateway);
  gateway.crash_and_restart();
  EXPECT_THAT(problems_of(gateway), ElementsAre("failing check", "failing lab"));
  EXPECT_THAT(component(gateway, "check").at("last_error").get<std::string>(), HasSubstr("DOE^JANE"));
  EXPECT_EQ(component(gateway, "bin").at("health"), "healthy");
  EXPECT_THAT(gateway.api("/api/destinations"), IsEmpty());

  EXPECT_EQ(problems_in(data_for(gateway, "guard", "/api/health")), problems_of(gateway));
  for (const char* path : {"/api/health", "/api/components"}) {
    EXPECT_THAT(data_for(gateway, "guard", path).dump(), Not(HasSubstr("DOE^JANE")));
  }
}

TEST(Health, AUserWithOnlyControlSeesEachKindOfTrouble) {
  Target refusing(answer(503)), broken(answer(503)), silent(never_answer()), paused;
  Gateway gateway(
      {.config = orders_to("['drops', 'trips', 'waits']") + kHealthBin + watcher("guard", "default = 'control'") +
                 http_output("drops", refusing, "retries_exceeded = 'discard'") +
                 http_output("trips", broken, "on_failure = 'bin'\nbreaker = { failures = 1, cooldown = '1h' }") +
                 http_output("waits", silent, "timeout = '10m'") + http_output("held", paused)});
  gateway.api("/api/destinations/pause", "POST", Json{{"destination", paused.origin()}}.dump());
  gateway.post("/in/orders");
  await_component(gateway, "waits", "health", "hanging");
  await_component(gateway, "drops", "health", "discarding");
  await_component(gateway, "bin", "sent", 1);
  gateway.api("/api/components/orders/stop", "POST");

  EXPECT_THAT(problems_in(data_for(gateway, "guard", "/api/health")),
              ElementsAre("discarding drops " + refusing.origin(), "stopped orders", "failing trips " + broken.origin(),
                          "breaker_open trips", "hanging waits " + silent.origin(), "paused " + paused.origin()));
  EXPECT_EQ(data_for(gateway, "guard", "/api/destinations?troubled=true").size(), 4U);
  EXPECT_THAT(gateway.api("/api/health").dump(), HasSubstr("answered 503"));
  for (const char* path : {"/api/health", "/api/components", "/api/destinations"}) {
    EXPECT_THAT(data_for(gateway, "guard", path).dump(), Not(HasSubstr("answered 503")));
  }
  EXPECT_EQ(component(gateway, "held").at("health"), "paused");
  EXPECT_EQ(component(gateway, "orders").at("health"), "stopped");
  EXPECT_EQ(component(gateway, "drops").at("retries_exceeded"), "discard");
  EXPECT_EQ(destination_row(gateway, silent).at("in_flight"), 1);
  EXPECT_THAT(command(gateway, {"status"}, {{"SAFEGATE_ADMIN_TOKEN", "guard"}}),
              AllOf(ExitsWith(0, "6 problems"), ExitsWith(0, "safegate components start orders")));

  gateway.crash_and_restart();
  EXPECT_EQ(destination_row(gateway, refusing).at("health"), "discarding");
  gateway.kill();
}

TEST(Health, TwoLockersThatSendToOneOriginReadOnlyTheirOwnErrors) {
  Target shared([](Exchange&exchange) { exchange.reply(exchange.request.body == "lab" ? 507 : 502); }),
      other(answer(500));
  const std::string retrying = "type = 'http'\nretry = { interval = '1h' }\nurl = '" + shared.url() + "'\n";
  Gateway gateway({.config = orders_to("'shop_out'") + "[output.shop_out]\n" + retrying +
                             "[input.lab_in]\ntype = 'http'\nlocker = 'lab'\nto = ['lab_out', 'lab_other']\n"
                             "[output.lab_out]\nlocker = 'lab'\n" +
                             retrying + http_output("lab_other", other, "locker = 'lab'") +
                             watcher("shop", "default = ['read_messages', 'control']") +
                             watcher("lab", "lab = 'read_messages'")});
  gateway.await_events(gateway.post("/in/orders", "shop"), "attempt");
  gateway.await_events(gateway.post("/in/lab_in", "lab"), "attempt", 2);

  for (int run = 0; run < 2; ++run) {
    for (const char* path :
         {"/api/health", "/api/destinations", "/api/components", "/api/backlogs", "/api/connectors", "/api/alerts"}) {
      EXPECT_THAT(data_for(gateway, "shop", path).dump(),
                  Not(ContainsRegex("answered 50[07]|lab_|" + other.origin() + "\"")))
          << path;
      EXPECT_THAT(data_for(gateway, "lab", path).dump(), Not(ContainsRegex("answered 502|shop_out"))) << path;
    }
    const Json seen = data_for(gateway, "shop", "/api/destinations");
    ASSERT_EQ(seen.size(), 1U);
    EXPECT_THAT(seen.at(0).at("last_error").get<std::string>(), HasSubstr("answered 502"));
    EXPECT_EQ(seen.at(0).at("may_control"), false);
    EXPECT_THAT(data_for(gateway, "lab", "/api/destinations").dump(), HasSubstr("answered 507"));
    gateway.crash_and_restart();
  }
  EXPECT_EQ(destination_row(gateway, shared).at("may_control"), true);
  EXPECT_EQ(data_for(gateway, "lab", "/api/components/lab_out").at("rights"), Json::array({"read_messages"}));
}

TEST(Health, TheLatestAttemptOfAnyOutputDecidesForTheDestination) {
  Target target(in_turn({answer(503), answer(200)}));
  Gateway gateway({.config = orders_to("'a'") + http_output("a", target, "on_failure = 'bin'") + kHealthBin});
  deliver_order(gateway);
  gateway.await_state(gateway.submit({.target = target.url()}), "finished");
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(destination_row(gateway, target).at("health"), "healthy");
    EXPECT_EQ(component(gateway, "a").at("health"), "failing");
    gateway.crash_and_restart();
  }
}

TEST(Health, AFailureEndsWhenTheOutputIsGivenAnotherAddress) {
  Target old_target(answer(503)), new_target;
  const auto config = [](const Target& target) {
    return orders_to("'a'") + http_output("a", target, "on_failure = 'bin'") + kHealthBin;
  };
  Gateway gateway({.config = config(old_target)});
  deliver_order(gateway);
  EXPECT_THAT(problems_of(gateway), ElementsAre("failing a " + old_target.origin()));
  gateway.write_config(config(new_target));
  gateway.api("/api/reload", "POST");
  EXPECT_THAT(problems_of(gateway), IsEmpty());
}

TEST(Health, ListsAHundredOfAKindAndDestinationsAreFoundByPartOfTheirName) {
  Target target(answer(503));
  Gateway gateway({.config = orders_to("'zeta'") + http_output("zeta", target)});
  // The test's name server knows none of these, so each attempt fails.
  gateway.submit_each(
      120, [](size_t i) { return Submission{.target = "http://shop-" + std::to_string(i) + ".test/"}.request(); });
  gateway.post("/in/orders");
  gateway.await_count("error", 121);

  const Json health = gateway.api("/api/health");
  EXPECT_EQ(health.at("omitted"), 21);
  EXPECT_EQ(problems_in(health).front(), "failing zeta " + target.origin());
  EXPECT_EQ(gateway.api("/api/destinations?search=%20SHOP-11").size(), 11U);
  EXPECT_EQ(json_of(gateway, {"destinations", "--search", "Shop-119."}).size(), 1U);
  EXPECT_THAT(output_of(gateway, {"status"}), HasSubstr("116 more problems"));
}

TEST(Health, DestinationsWithABacklogAreStillFailingAfterARestartThoughTooManyToStore) {
  constexpr size_t kMoreThanStored = 1050;
  Gateway gateway;
  gateway.submit_each(kMoreThanStored, [](size_t i) {
    return Submission{.target = "http://shop-" + std::to_string(i) + ".test/", .retries = 1, .interval = "1h"}
        .request();
  });
  const auto all_fail = [&] {
    return gateway.api("/api/health").at("omitted") == kMoreThanStored - 100 &&
           rows_listed(gateway, "/api/destinations?troubled=false").empty();
  };
  ASSERT_TRUE(eventually(all_fail));
  gateway.restart();
  EXPECT_TRUE(all_fail());
}

TEST(Health, FullStorageIsTheGravestProblem) {
  const Target down(answer(200), {.up = false});
  Gateway gateway({.config = "storage.max_size = '4MiB'\n"});
  const Submission large{.target = down.url(), .retries = 1, .interval = "1h", .body = std::string(100'000, 'x')};
  ASSERT_TRUE(eventually([&] { return gateway.offer(large).status == 503; }));
  EXPECT_EQ(problems_of(gateway).at(0), "storage_full");
}

TEST(Health, AFailedReloadBySignalShowsUntilOneSucceeds) {
  const std::string config = watcher("reader", "default = 'read_messages'");
  Gateway gateway({.config = config});
  EXPECT_EQ(gateway.api("/api/status").at("last_reload"), nullptr);
  gateway.write_config(config + "[output.lab_secret]\ntype = 'snik'\n");
  gateway.signal(SIGHUP);
  ASSERT_TRUE(eventually([&] { return !problems_of(gateway).empty(); }));
  EXPECT_THAT(problems_in(data_for(gateway, "reader", "/api/health")), ElementsAre("reload_failed"));
  EXPECT_EQ(gateway.api("/api/status").at("last_reload").at("ok"), false);
  EXPECT_THAT(gateway.api("/api/status").at("last_reload").at("messages").dump(), HasSubstr("lab_secret"));
  EXPECT_THAT(output_of(gateway, {"status"}), ContainsRegex("reload_failed .*lab_secret"));
  for (const char* path : {"/api/health", "/api/status"}) {
    EXPECT_THAT(data_for(gateway, "reader", path).dump(), Not(HasSubstr("lab_secret")));
  }

  gateway.write_config(config);
  gateway.api("/api/reload", "POST");
  EXPECT_THAT(problems_of(gateway), IsEmpty());
  EXPECT_EQ(gateway.api("/api/status").at("last_reload").at("ok"), true);
}

}  // namespace
}  // namespace safegate::test::api
