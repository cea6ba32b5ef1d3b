// Named senders and flows: what intake lets in, and where and with what their messages are sent.
#include "e2e/cli_support.h"
#include "e2e/sender_support.h"

namespace safegate::test::api {
namespace {

using testing::StartsWith;

Response post_order_as(const Gateway& gateway, const std::string& sender, Headers headers = {}) {
  headers.push_back(token_of(sender));
  return gateway.exchange({.method = "POST", .path = "/in/orders", .headers = headers, .body = "x"});
}

TEST(Senders, AreKnownByTheirTokensBesideAnonymousOnes) {
  Target target;
  Gateway gateway({.config = "[sender.billing]\ntoken = ['old-token', 'billing-token']\n"});
  const Submission plain{.target = target.url()};
  EXPECT_EQ(gateway.offer(plain).status, 401);
  EXPECT_EQ(gateway.offer(from("nobody", plain)).status, 401);
  EXPECT_EQ(message_field(gateway, gateway.submit(from("old", plain)), "sender"), "billing");
  EXPECT_FALSE(target.first().has("X-SAFE-Token"));

  reload_as(gateway, "ingress.tokens = ['anonymous-token']\n" + sender_table("billing"));
  EXPECT_EQ(gateway.offer(from("old", plain)).status, 401);
  EXPECT_EQ(message_field(gateway, gateway.submit(from("billing", plain)), "sender"), "billing");
  EXPECT_EQ(message_field(gateway, gateway.submit(from("anonymous", plain)), "sender"), nullptr);
  EXPECT_EQ(gateway.metric(R"(sender_received_total{sender="billing"})"), 2);
}

TEST(Senders, ATokenThatIsRemovedWhileTheBodyArrivesIsRefused) {
  Target target;
  Gateway gateway({.config = sender_table("billing") + sender_table("shop")});
  const Submission submission = from("billing", {.target = target.url(), .headers = {{"Expect", "100-continue"}}});
  const std::string bytes = submission.request().bytes();
  Client client(gateway.intake());
  ASSERT_EQ(client.exchange_raw(bytes.substr(0, bytes.size() - submission.body.size())).status, 100);
  reload_as(gateway, sender_table("shop"));
  EXPECT_EQ(client.exchange_raw(submission.body).status, 401);
}

TEST(Senders, TheLastOneIsNotRemovedByAReloadThatWouldOpenTheGateway) {
  const std::string allow = "targets.allow = ['127.0.0.1']\n";
  Gateway gateway({.config = allow + sender_table("billing"),
                   .flags = {"--listen", "0.0.0.0:0", "--admin-listen", "127.0.0.1:0"},
                   .bare = true,
                   .start = false});
  gateway.options.flags.insert(gateway.options.flags.end(), {"--data", gateway.data()});
  gateway.start();
  gateway.write_config(allow);
  EXPECT_THAT(gateway.admin("/api/reload", "POST"), IsRefusal(400, "restart the gateway"));
  reload_as(gateway, allow + "ingress.tokens = ['anonymous-token']\n");
  reload_as(gateway, allow);
}

TEST(Senders, UseOnlyTheirOwnInputs) {
  Target target;
  Gateway gateway({.config = orders_to("'error_queue'") + "locker = 'shop'\n" + sender_table("shop") +
                             sender_table("billing") + sender_table("partner", "inputs = ['orders']")});
  EXPECT_EQ(post_order_as(gateway, "shop").status, 204);
  EXPECT_EQ(post_order_as(gateway, "partner").status, 204);
  const Response refused = post_order_as(gateway, "billing");
  EXPECT_EQ(refused.status, 403);
  EXPECT_THAT(refused.body, HasSubstr("billing may not use the input orders"));
  EXPECT_EQ(gateway.offer(from("partner", {.target = target.url()})).status, 403);
  EXPECT_EQ(gateway.metric(R"(sender_refused_total{sender="billing",reason="denied"})"), 1);
}

TEST(Senders, PastTheirRateAreRefusedBeforeTheBodyOnEveryShardAndAfterAReload) {
  Target target;
  const std::string config = sender_table("billing", "rate = '1/h'") + sender_table("shop");
  Gateway gateway({.config = config});
  const Submission submission = from("billing", {.target = target.url()});
  gateway.submit(submission);
  reload_as(gateway, config);
  const std::string bytes = submission.request().bytes();
  for (int i = 0; i < 8; ++i) {
    const Response refused = Client(gateway.intake()).exchange_raw(bytes.substr(0, bytes.size() - 1));
    ASSERT_EQ(refused.status, 429);
    EXPECT_THAT(std::stoi(refused.header("Retry-After")), AllOf(testing::Gt(3000), testing::Le(3600)));
  }
  gateway.submit(from("shop", {.target = target.url()}));
  EXPECT_EQ(gateway.metric(R"(sender_refused_total{sender="billing",reason="over_rate"})"), 8);

  reload_as(gateway, sender_table("billing", "rate = '5/s'"));
  for (int i = 0; i < 5; ++i) gateway.submit(submission);
}

TEST(Senders, PastTheirQuotaAreRefusedAndAlertedUntilTheirMessagesHaveGone) {
  Target target(answer(500));
  Gateway gateway({.config = sender_table("billing", "max_stored = '100KiB'") + sender_table("shop"), .shards = 1});
  const Submission large{.target = target.url(), .body = std::string(10'000, 'x')};
  const Response too_large =
      gateway.offer(from("billing", {.target = target.url(), .body = std::string(102'401, 'x')}));
  EXPECT_EQ(too_large.status, 413);
  EXPECT_THAT(too_large.body, HasSubstr("sender.billing.max_stored"));
  Response last;
  int stored = 0;
  while ((last = gateway.offer(from("billing", large))).status == 204) ASSERT_LE(++stored, 11);
  EXPECT_GE(stored, 9);
  EXPECT_EQ(last.status, 429);
  EXPECT_TRUE(last.has("Retry-After"));
  gateway.submit(from("shop", large));
  gateway.await_count("error", stored + 1);
  EXPECT_EQ(gateway.metric(R"(sender_refused_total{sender="billing",reason="over_quota"})"), 1);
  EXPECT_EQ(gateway.metric(R"(sender_copies{sender="billing",state="error"})"), stored);
  EXPECT_GE(gateway.metric(R"(sender_stored_bytes{sender="billing"})"), stored * 10'000);
  EXPECT_EQ(gateway.metric(R"(sender_max_stored_bytes{sender="billing"})"), 102'400);
  const auto has_alert = [&] {
    const Json alerts = gateway.api("/api/alerts");
    return std::ranges::any_of(alerts,
                               [](const Json& each) { return each["name"] == "quota" && each["sender"] == "billing"; });
  };
  EXPECT_TRUE(eventually(has_alert));
  EXPECT_THAT(output_of(gateway, {"alerts"}),
              AllOf(HasSubstr("sender.billing.max_stored"), Not(HasSubstr("max_size"))));

  ended_job(gateway, {{"action", "cancel"}, {"filter", {{"sender", "billing"}}}});
  EXPECT_EQ(gateway.count("error"), 1);
  EXPECT_TRUE(eventually([&] { return gateway.offer(from("billing", large)).status == 204; }));
  EXPECT_TRUE(eventually([&] { return !has_alert(); }));
}

TEST(Senders, DefaultsFillInTheHeadersThatARequestLacks) {
  Target target(answer(500));
  Gateway gateway({.config = orders_to("'error_queue'") + sender_table("billing", R"(
    inputs = ['http-safe', 'orders']
    defaults = { Accept-Regex = '^2', max-retries = 2, X-SAFE-Retry-Interval = '10ms', Flow-Rate = '1000/s' })") +
                             sender_table("later", "defaults = { Delay = '1h', Flow = 'all' }")});
  const std::string bare = gateway.submit(from("billing", {.target = target.url(), .accept = ""}));
  gateway.await_error(bare);
  EXPECT_EQ(gateway.events(bare, "attempt").size(), 3U);
  gateway.await_state(gateway.submit(from("billing", {.target = target.url(), .accept = "^5"})), "finished");
  EXPECT_EQ(post_order_as(gateway, "billing").status, 204);

  const std::string delayed = gateway.submit(from("later", {.target = target.url()}));
  EXPECT_EQ(message_field(gateway, delayed, "copies").at(0).at("delayed"), true);
  EXPECT_EQ(message_field(gateway, delayed, "flow"), "all");
  gateway.await_error(gateway.submit(from("later", {.target = target.url(), .headers = {{"X-SAFE-Not-Before", "1"}}})));
  EXPECT_EQ(gateway.offer(from("later", {.target = target.url(), .accept = ""})).status, 400);
}

TEST(Senders, DefaultsComeBeforeThoseOfTheCommandLineButNotBeforeItsFlags) {
  Target target(answer(404));
  Gateway gateway({.config = sender_table("billing", "defaults = { Accept-Regex = '^4', Retry-Interval = '10ms' }") +
                             sender_table("shop")});
  const auto send_as = [&](const std::string& sender, std::vector<std::string> words) {
    words.insert(words.begin(), {"send", target.url()});
    const std::string output = command(gateway, words, {{"SAFEGATE_TOKEN", sender + "-token"}}).output;
    return output.substr(0, output.find('\n'));
  };
  gateway.await_state(send_as("billing", {}), "finished");
  // At the command's own interval, these retries would outlast the test.
  gateway.await_error(send_as("billing", {"--accept", "^2", "--retries", "20"}));
  const std::string id = send_as("shop", {"--retries", "1000"});
  EXPECT_EQ(gateway.await_events(id, "attempt").front().result, "failure");
}

TEST(Senders, DedupKeysBelongToTheNameAndOutlastAToken) {
  Target target;
  Gateway gateway({.config = "ingress.tokens = ['billing']\n" + sender_table("billing") + sender_table("shop")});
  const Submission keyed{.target = target.url(), .headers = {{"X-SAFE-Dedup-Key", "7"}}};
  const std::string first = gateway.submit(from("billing", keyed));
  EXPECT_NE(gateway.submit(from("shop", keyed)), first);
  Submission anonymous = keyed;
  anonymous.headers.emplace_back("X-SAFE-Token", "billing");
  EXPECT_NE(gateway.submit(anonymous), first);
  reload_as(gateway, "[sender.billing]\ntoken = 'new-token'\n");
  EXPECT_EQ(gateway.submit(from("new", keyed)), first);
}

TEST(Senders, AnOrderKeyHoldsBackOnlyItsOwnSendersMessages) {
  Target target;
  Gateway gateway({.config = sender_table("billing") + sender_table("shop")});
  const Header key{"X-SAFE-Order-Key", "k"};
  gateway.submit(from("billing", {.target = target.url(), .headers = {key, {"X-SAFE-Delay", "1h"}}}));
  const std::string behind = gateway.submit(from("billing", {.target = target.url(), .headers = {key}}));
  gateway.await_state(gateway.submit(from("shop", {.target = target.url(), .headers = {key}})), "finished");
  EXPECT_EQ(gateway.state(behind), "pending");
}

TEST(SenderTargets, JudgeAnAddressThatAMessageGivesAnyOutput) {
  Target target;
  Gateway gateway({.config = orders_to("['web', 'socket', 'broker', 'mail']") + R"(
    [output]
    web = { type = 'http', url = 'http://${http:header:x-host}:${http:header:x-port}/' }
    socket = { type = 'tcp', mode = 'output', host = '${http:header:x-host}', port = '${http:header:x-port}' }
    broker = { type = 'amqp', url = 'amqp://${http:header:x-host}:${http:header:x-port}', routing_key = 'k' }
    mail = { type = 'email', url = 'smtp://${http:header:x-host}:${http:header:x-port}', from = 'a@a.test', recipients = 'b@b.test' }
    )" + sender_table("shop", "inputs = 'orders'\ntargets.deny = '127.0.0.1'")});
  const std::string id =
      post_order_as(gateway, "shop", {{"X-Host", "127.0.0.1"}, {"X-Port", std::to_string(target.port())}}).id();
  for (const Event& failure : gateway.await_events(id, "failed", 4)) {
    EXPECT_EQ(failure.cause, "target.denied") << failure.component << ": " << failure.detail;
  }
  EXPECT_EQ(target.connections(), 0U);
}

TEST(SenderTargets, StandInPlaceOfTheGatewaysAtIntakeAndOnPooledConnections) {
  Target first, second(answer(200), {.address = "127.0.0.2"});
  Gateway gateway({.config = "targets.allow = ['127.0.0.1']\n" + sender_table("shop") +
                             sender_table("billing", "targets.allow = ['127.0.0.2']"),
                   .shards = 1});
  gateway.await_state(gateway.submit(from("billing", {.target = second.url()})), "finished");
  EXPECT_EQ(gateway.offer(from("shop", {.target = second.url()})).status, 403);
  EXPECT_THAT(gateway.offer(from("billing", {.target = first.url()})).body, HasSubstr("the sender's targets.allow"));
  EXPECT_EQ(gateway.offer(from("billing", {.target = second.url(), .callback = first.url()})).status, 403);

  gateway.dns().set("first.test", {"127.0.0.1"}, 3600);
  const Submission by_name{.target = first.url_by_name("first.test")};
  gateway.await_state(gateway.submit(from("shop", by_name)), "finished");
  const std::string denied = gateway.submit(from("billing", by_name));
  gateway.await_error(denied);
  EXPECT_THAT(gateway.property(denied, "ErrorDetail"), HasSubstr("the sender's targets.allow"));
  EXPECT_EQ(first.count(), 1U);
  gateway.await_state(gateway.submit(from("shop", by_name)), "finished");
  EXPECT_EQ(first.connections(), 1U);

  const auto edit_to = [&](const Target& target) {
    return gateway.admin("/api/messages/" + denied + "/edit", "POST",
                         Json{{"target", target.url()}, {"then", "reprocess"}}.dump());
  };
  EXPECT_THAT(edit_to(first), IsRefusal(403, "the sender's targets.allow"));
  EXPECT_EQ(edit_to(second).status, 200);
  gateway.await_state(denied, "finished");
}

TEST(SenderTargets, ASenderThatIsRemovedHasNoneUntilItIsBack) {
  Target target;
  Gateway gateway({.config = sender_table("billing")});
  gateway.api("/api/components/forward/stop", "POST");
  const std::string id = gateway.submit(from("billing", {.target = target.url()}));
  reload_as(gateway, "");
  gateway.api("/api/components/forward/start", "POST");
  gateway.await_error(id);
  EXPECT_THAT(gateway.property(id, "ErrorDetail"), HasSubstr("sender is no longer in the configuration"));
  EXPECT_EQ(target.count(), 0U);
  reload_as(gateway, sender_table("billing"));
  act(gateway, id, "reprocess");
  gateway.await_state(id, "finished");
}

TEST(SenderTargets, ASenderThatIsRemovedGetsNoCallbackAndNoNewTarget) {
  Target target, caller;
  const std::string allow = "callbacks.allow = ['127.0.0.1']\n";
  Gateway gateway({.config = allow + sender_table("billing")});
  gateway.api("/api/components/forward/stop", "POST");
  const std::string id = gateway.submit(from("billing", {.target = target.url(), .callback = caller.url()}));
  reload_as(gateway, allow);
  EXPECT_THAT(gateway.admin("/api/messages/" + id + "/edit", "POST", Json{{"target", caller.url()}}.dump()),
              IsRefusal(403, "sender is no longer in the configuration"));
  gateway.api("/api/components/forward/start", "POST");
  for (const Event& failure : gateway.await_events(id, "failed", 2)) EXPECT_EQ(failure.cause, "target.denied");
  EXPECT_EQ(caller.connections(), 0U);
}

TEST(SenderCredentials, GoOnlyWithTheMessagesOfSendersThatAreListed) {
  Target target, login(answer(200, R"({"access_token": "t", "token_type": "bearer"})"));
  Gateway gateway({.config = "ingress.tokens = ['anonymous-token']\n" + orders_to("'out'") +
                             http_output("out", target) + sender_table("billing", "inputs = ['http-safe', 'orders']") +
                             sender_table("shop", "inputs = ['http-safe', 'orders']") + "[destination.'" +
                             target.origin() +
                             "']\nsenders = ['billing']\nheaders.X-Api-Key = 'k'\nsign = 'whsec_YQ=='\n"
                             "oauth2 = { token_url = '" +
                             login.url() + "', client_id = 'a', client_secret = 'b' }\n"});
  EXPECT_TRUE(gateway.logged("the output out sends its messages without the credentials"));
  for (const std::string sender : {"billing", "shop", "anonymous"}) {
    const size_t before = target.count();
    gateway.submit(from(sender, {.target = target.url(), .callback = target.url()}));
    post_order_as(gateway, sender);
    target.await(before + 3);
    for (const Request& request : target.requests(before)) {
      for (const char* name : {"X-Api-Key", "webhook-signature", "Authorization"}) {
        EXPECT_EQ(request.has(name), sender != "shop") << sender << ' ' << name;
      }
    }
  }
}

TEST(SenderCredentials, AnUnlistedSenderGetsTheAuthorityButNotTheCertificate) {
  CertificateAuthority authority;
  const Certificate own = authority.issue("DNS:gateway.test");
  Target strict(answer(200), {.tls = authority.issue(), .client_ca_file = authority.ca_file()});
  Target open(answer(200), {.tls = authority.issue()});
  std::string config = sender_table("billing") + sender_table("shop");
  for (const Target* target : {&strict, &open}) {
    config += "[destination.'" + target->origin() + "']\nsenders = 'billing'\ntls = { ca = '" + authority.ca_file() +
              "', cert = '" + own.cert_file + "', key = '" + own.key_file + "' }\n";
  }
  Gateway gateway({.config = config, .shards = 1});
  gateway.await_state(gateway.submit(from("billing", {.target = strict.url()})), "finished");
  gateway.await_error(gateway.submit(from("shop", {.target = strict.url()})));
  EXPECT_EQ(strict.count(), 1U);
  gateway.await_state(gateway.submit(from("shop", {.target = open.url()})), "finished");
}

TEST(SenderCredentials, DoNotGoWithARequestThatAsksForItsEcho) {
  Target target([](Exchange&exchange) { exchange.reply(200, exchange.request.head); }), caller;
  Gateway gateway({.config = "[destination.'" + target.origin() + "']\nheaders.X-Api-Key = 'hunter2'\n"});
  gateway.submit({.target = target.url(), .callback = caller.url(), .method = "TRACE", .body = ""});
  gateway.submit({.target = target.url(), .callback = caller.url(), .headers = {{"x-http-method-override", "trace"}}});
  for (const Request& callback : caller.await(2)) {
    EXPECT_THAT(callback.body, AllOf(HasSubstr("X-SAFE-Attempt"), Not(HasSubstr("hunter2"))));
  }
}

TEST(FlowHeaders, AreCheckedAtBothKindsOfInput) {
  Target target;
  Gateway gateway({.config = orders_to("'error_queue'")});
  const Header flow{"X-SAFE-Flow", "a"};
  const std::vector<std::pair<Headers, std::string>> cases = {{{{"X-SAFE-Flow", std::string(129, 'f')}}, "128 bytes"},
                                                              {{{"X-SAFE-Flow", "a\tb"}}, "control characters"},
                                                              {{{"X-SAFE-Flow", "\xff"}}, "UTF-8"},
                                                              {{{"X-SAFE-Flow-Rate", "1/s"}}, "X-SAFE-Flow too"},
                                                              {{{"X-SAFE-Flow-Concurrency", "1"}}, "X-SAFE-Flow too"},
                                                              {{flow, {"X-SAFE-Flow-Rate", "5"}}, "100/s"},
                                                              {{flow, {"X-SAFE-Flow-Concurrency", "0"}}, "1 to"}};
  for (const auto& [headers, words] : cases) {
    for (const Response& response :
         {gateway.offer({.target = target.url(), .headers = headers}), post_order_as(gateway, "", headers)}) {
      EXPECT_EQ(response.status, 400);
      EXPECT_THAT(response.body,
                  AllOf(StartsWith("Invalid value for header: " + headers.back().first), HasSubstr(words)));
    }
  }
  gateway.submit(
      {.target = target.url(), .headers = {flow, {"X-SAFE-Flow-Rate", " 30 / M"}, {"X-SAFE-Flow-Concurrency", "2"}}});
  EXPECT_THAT(target.first().head, Not(HasSubstr("Flow")));
}

TEST(FlowHeaders, OffLiftsTheRateAlsoAfterAKill) {
  Target target;
  Gateway gateway({.shards = 4});
  const auto submit = [&](const char* rate, const char* delay = "0s") {
    return gateway.submit({.target = target.url(),
                           .headers = {{"X-SAFE-Flow", "a"}, {"X-SAFE-Flow-Rate", rate}, {"X-SAFE-Delay", delay}}});
  };
  gateway.await_state(submit("1/h"), "finished");
  submit("1/h", "1h");
  const std::string held = submit("1/h");
  gateway.await_state(submit("Off"), "finished");
  gateway.await_state(held, "finished");
  EXPECT_EQ(gateway.api("/api/flows").at(0).at("rate"), nullptr);
  gateway.crash_and_restart();
  for (int i = 0; i < 2; ++i)
    gateway.await_state(gateway.submit({.target = target.url(), .headers = {{"X-SAFE-Flow", "a"}}}), "finished");
}

TEST(FlowNotices, SayThatAnActionLeftItsMessageInAPausedFlow) {
  Target target(answer(500));
  Gateway gateway({.config = sender_table("billing")});
  const Submission submission = from("billing", {.target = target.url(), .headers = {{"X-SAFE-Flow", "a"}}});
  const std::string id = gateway.submit(submission);
  gateway.submit(submission);
  gateway.await_count("error", 2);
  gateway.api("/api/flows/pause", "POST", R"({"sender": "billing", "flow": "a"})");
  const auto says_so = HasSubstr("of billing is paused");
  EXPECT_THAT(gateway.admin("/api/messages/" + id + "/reprocess", "POST").body, says_so);
  const std::string job = ended_job(gateway, {{"action", "reprocess"}, {"filter", {{"queue", "error"}}}}).at("id");
  gateway.restart();
  EXPECT_THAT(gateway.admin("/api/jobs/" + job).body, says_so);
}

TEST(FlowHeaders, GiveWayToTheInputsFlowWhichTakesAnyValue) {
  Gateway gateway({.config = orders_to("'error_queue'") + "flow = 'c-${http:header:X-Customer}'\n"});
  const auto flow_of = [&](const Headers& headers) {
    return message_field(gateway, gateway.post("/in/orders", "x", headers), "flow");
  };
  EXPECT_EQ(flow_of({{"X-Customer", "7"}, {"X-SAFE-Flow", "own"}}), "c-7");
  EXPECT_EQ(flow_of({{"X-Customer", "7"}, {"X-SAFE-Flow-Rate", "1/s"}}), "c-7");
  EXPECT_EQ(flow_of({{"X-SAFE-Flow", "own"}}), "own");
  EXPECT_EQ(flow_of({{"X-SAFE-Flow-Rate", "1/s"}}), nullptr);
  for (const std::string& value :
       {std::string(200, 'n') + "1", std::string(200, 'n') + "2", std::string("a\tb"), std::string("a_b"),
        std::string("a\xff"
                    "b")}) {
    const std::string name = flow_of({{"X-Customer", value}});
    EXPECT_LE(name.size(), 128U);
    EXPECT_THAT(ids_found(gateway, "flow=" + name), testing::SizeIs(1)) << name;
  }
}

TEST(SenderSearch, FindsBySenderAndFlowAfterAKillAndFromTheCommandLine) {
  Target target(answer(500));
  Gateway gateway({.config = sender_table("billing") + sender_table("shop")});
  const Submission in_flow{.target = target.url(), .headers = {{"X-SAFE-Flow", "cust 7"}}};
  const std::string plain = gateway.submit(from("billing", {.target = target.url()}));
  const std::string shop = gateway.submit(from("shop", in_flow));
  const std::string billing =
      command(gateway, {"send", target.url(), "--flow", "cust 7"}, {{"SAFEGATE_TOKEN", "billing-token"}})
          .output.substr(0, plain.size());
  gateway.await_count("error", 3);
  gateway.crash_and_restart();
  EXPECT_THAT(ids_found(gateway, "sender=billing"), UnorderedElementsAreArray({plain, billing}));
  EXPECT_THAT(ids_found(gateway, "flow=cust%207&queue=error"), UnorderedElementsAreArray({shop, billing}));
  EXPECT_EQ(output_of(gateway, {"messages", "list", "--sender", "billing", "--flow", "cust 7", "--ids"}),
            billing + "\n");
  EXPECT_THAT(output_of(gateway, {"messages", "show", shop}), AllOf(HasSubstr("shop"), HasSubstr("cust 7")));
  EXPECT_THAT(gateway.admin("/api/messages?flow="), IsRefusal(400, "flow must not be empty"));

  target.behave(answer(200));
  act(gateway, shop, "edit", {{"body", "mended"}});
  act(gateway, shop, "reinject");
  gateway.await_state(shop, "finished");
  EXPECT_THAT(ids_found(gateway, "sender=shop&flow=cust%207&state=finished"), ElementsAre(shop));
}

}  // namespace
}  // namespace safegate::test::api
