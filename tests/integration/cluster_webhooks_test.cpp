// The webhooks input and verified inputs, with calls that go now to one node and now to the other.
#include <csignal>

#include "integration/cluster_support.h"

namespace safegate::test {
namespace {

using testing::SizeIs;
using testing::UnorderedElementsAreArray;

constexpr const char* kShopToken = "the-token-of-the-shop";
const Json kEver = {{"since", "2020-01-01T00:00:00Z"}};

std::string hooks_input(const std::string& keys) {
  return std::string("[sender.shop]\ntoken = '") + kShopToken +
         "'\ninputs = ['hooks']\n[input.hooks]\ntype = 'webhooks'\ntargets = { allow = ['127.0.0.1'] }\n" + keys + "\n";
}

Request hooks_request(const std::string& method, const std::string& path, const Json& body = {},
                      const std::string& token = kShopToken) {
  return {
      method, "/in/hooks/api/v1/" + path, {{"Authorization", "Bearer " + token}}, body.is_null() ? "" : body.dump()};
}

// Fails the test unless the answer is 2xx.
Json hooks_call(const Gateway& gateway, const std::string& method, const std::string& path, const Json& body = {}) {
  const Response response = gateway.exchange(hooks_request(method, path, body));
  require(response.status / 100 == 2, path + " answered " + std::to_string(response.status) + ": " + response.body);
  return response.body.empty() ? Json() : Json::parse(response.body);
}

Json webhook_of(const std::string& note) { return {{"eventType", "paid"}, {"payload", {{"note", note}}}}; }

std::string send_webhook(const Gateway& gateway, const std::string& note = "") {
  return hooks_call(gateway, "POST", "app/acme/msg", webhook_of(note)).at("id");
}

// Messages that arrive together may have one time, which the lists must cope with.
std::vector<std::string> send_webhooks(const Gateway& gateway, size_t count) {
  std::vector<Client> clients;
  while (clients.size() < count) clients.emplace_back(gateway.intake());
  for (Client& client : clients) client.send(hooks_request("POST", "app/acme/msg", webhook_of("")).bytes());
  std::vector<std::string> ids;
  for (Client& client : clients) ids.push_back(Json::parse(client.read().body).at("id"));
  return ids;
}

// Reads a list in pages of two from the gateways in turn, and returns one field of each item.
std::vector<std::string> listed_in_turn(const std::vector<const Gateway*>& gateways, const std::string& path,
                                        const std::string& field) {
  std::vector<std::string> values;
  std::string query = "?limit=2";
  for (size_t turn = 0;; ++turn) {
    const Json page = hooks_call(*gateways[turn % gateways.size()], "GET", path + query);
    for (const Json& item : page.at("data")) values.push_back(item.at(field));
    if (page.at("done")) return values;
    query = "?limit=2&iterator=" + page.at("iterator").get<std::string>();
  }
}

void await_deliveries(const Gateway& gateway, const std::string& endpoint, const std::string& status, size_t count) {
  const auto has_them = [&] {
    return hooks_call(gateway, "GET", "app/acme/endpoint/" + endpoint + "/stats").at(status) == count;
  };
  require(eventually(has_them), endpoint + " never had " + std::to_string(count) + " of " + status);
}

std::vector<std::string> webhook_ids_at(const Target& target, size_t from = 0) {
  std::vector<std::string> ids;
  for (const Request& request : target.requests(from)) ids.push_back(request.header("webhook-id"));
  return ids;
}

TEST_F(Cluster, EachWebhooksCallSeesWhatTheLastDidThroughAnotherNode) {
  configure(hooks_input("") + "[input.provider]\ntype = 'http'\nto = 'service'\n" +
            "verify = { scheme = 'github', secrets = ['the-secret-of-the-provider'] }\n" +
            "[output.service]\ntype = 'http'\nurl = '" + callbacks.url() + "'\n");
  join_both();
  hooks_call(one, "PUT", "app/acme", {{"name", "Acme"}});
  const std::string unwanted = send_webhook(two, "before any endpoint");
  hooks_call(one, "PUT", "app/acme/endpoint/main", {{"url", target.url()}});
  std::vector<std::string> ids = send_webhooks(two, 6);
  std::ranges::copy(send_webhooks(one, 5), std::back_inserter(ids));

  Request once = hooks_request("POST", "app/acme/msg", {{"eventType", "paid"}, {"eventId", "e1"}, {"payload", {1}}});
  once.headers.emplace_back("Idempotency-Key", "k1");
  ids.push_back(Json::parse(one.exchange(once).body).at("id"));
  EXPECT_EQ(Json::parse(two.exchange(once).body).at("id"), ids.back());
  once.headers.pop_back();
  EXPECT_EQ(two.exchange(once).status, 409);
  EXPECT_EQ(hooks_call(two, "GET", "app/acme/msg/e1").at("id"), ids.back());

  await_deliveries(one, "main", "success", ids.size());
  EXPECT_THAT(webhook_ids_at(target), UnorderedElementsAreArray(ids));
  EXPECT_THAT(listed_in_turn({&one, &two}, "app/acme/attempt/endpoint/main", "msgId"), UnorderedElementsAreArray(ids));
  ids.push_back(unwanted);
  EXPECT_THAT(listed_in_turn({&two, &one}, "app/acme/msg", "id"), UnorderedElementsAreArray(ids));

  hooks_call(follower().gateway, "POST", "app/acme/endpoint/main/secret/rotate", Json::object());
  hooks_call(one, "POST", "app/acme/msg/" + unwanted + "/endpoint/main/resend");
  const Request resent = target.await(ids.size()).back();
  EXPECT_THAT(resent.body, HasSubstr("before any endpoint"));
  EXPECT_THAT(resent.header("webhook-signature"), HasSubstr(" v1,"));
  hooks_call(two, "DELETE", "app/acme/msg/" + unwanted + "/content");
  EXPECT_EQ(hooks_call(one, "GET", "app/acme/msg/" + unwanted).at("payload"), Json({{"expired", true}}));

  const std::string token = hooks_call(one, "POST", "auth/app-portal-access/acme", Json::object()).at("token");
  EXPECT_EQ(two.exchange(hooks_request("GET", "app/acme/endpoint", {}, token)).status, 200);
  hooks_call(one, "POST", "auth/app/acme/expire-all", Json::object());
  EXPECT_EQ(two.exchange(hooks_request("GET", "app/acme/endpoint", {}, token)).status, 401);
  hooks_call(one, "DELETE", "app/acme");
  EXPECT_EQ(two.exchange(hooks_request("POST", "app/acme/msg", webhook_of(""))).status, 404);

  const Request event{
      "POST",
      "/in/provider",
      {{"X-GitHub-Delivery", "d1"},
       {"X-Hub-Signature-256", "sha256=691f57227a43a32c3f9c85f59588977e5f9b05c149ac6b485770e219bdc3dec2"}},
      "an event"};
  const Response taken = one.exchange(event), repeated = two.exchange(event);
  EXPECT_EQ(taken.status / 100, 2) << taken.body;
  EXPECT_EQ(repeated.id(), taken.id());
  two.await_state(taken.id(), "finished");
  EXPECT_EQ(callbacks.count(), 1U);
}

TEST_F(Cluster, TheLeaderFollowsAnEndpointThatIsMendedThroughAnotherNode) {
  configure(hooks_input("breaker = { failures = 1, cooldown = '1h' }\non_event = 'events'\n" + kKeepRetrying) +
            "[output.events]\ntype = 'http'\nurl = '" + callbacks.url() + "'\n");
  join_both();
  const Gateway& other = follower().gateway;
  target.behave(in_turn({answer(500), answer(200)}));
  hooks_call(other, "PUT", "app/acme", {{"name", "Acme"}});
  hooks_call(other, "PUT", "app/acme/endpoint/main", {{"url", target.url()}, {"throttleRate", 1}});
  send_webhook(other);
  await_deliveries(other, "main", "sending", 1);
  // The open breaker, or one attempt a second, would make these outlast the test.
  const size_t backlog = timeout() / 1s + 10;
  send_webhooks(other, backlog);
  EXPECT_EQ(target.count(), 1U);
  hooks_call(other, "PATCH", "app/acme/endpoint/main", {{"throttleRate", nullptr}});
  await_deliveries(other, "main", "success", backlog + 1);

  target.behave(answer(410));
  send_webhook(other);
  callbacks.await(2);
  EXPECT_EQ(hooks_call(other, "GET", "app/acme/endpoint/main").at("disabledReason"), "It answered 410 Gone.");
  other.await_count("pending", 0);
  EXPECT_THAT(bodies_at(callbacks),
              testing::UnorderedElementsAre(HasSubstr("endpoint.disabled"), HasSubstr("message.attempt.exhausted")));
}

TEST_F(Cluster, WebhooksAndTheirTasksOutliveTheLeadersDisk) {
  configure(hooks_input("breaker = false\nretry = { max = 0 }"));
  join_both();
  Node &lost = leader(), &survivor = follower();
  target.behave(answer(500));
  hooks_call(lost.gateway, "PUT", "app/acme", {{"name", "Acme"}});
  hooks_call(lost.gateway, "PUT", "app/acme/endpoint/main", {{"url", target.url()}});
  const std::vector<std::string> ids = send_webhooks(lost.gateway, 5);
  await_deliveries(survivor.gateway, "main", "fail", ids.size());

  // A leader that is frozen runs nothing, so the task is left to the next.
  target.behave(answer(200));
  lost.gateway.signal(SIGSTOP);
  const std::string task = hooks_call(survivor.gateway, "POST", "app/acme/endpoint/main/recover", kEver).at("id");
  lost.lose_machine();
  await_deliveries(survivor.gateway, "main", "success", ids.size());
  EXPECT_THAT(webhook_ids_at(target, ids.size()), UnorderedElementsAreArray(ids));

  lost.join();
  ASSERT_TRUE(eventually(
      [&] { return hooks_call(lost.gateway, "GET", "background-task/" + task).at("status") == "finished"; }));
  EXPECT_THAT(listed_in_turn({&lost.gateway}, "app/acme/attempt/endpoint/main", "msgId"), SizeIs(2 * ids.size()));
  hooks_call(lost.gateway, "PUT", "app/acme/endpoint/late", {{"url", callbacks.url()}});
  hooks_call(lost.gateway, "POST", "app/acme/endpoint/late/replay-missing", kEver);
  await_deliveries(lost.gateway, "late", "success", ids.size());
  EXPECT_THAT(webhook_ids_at(callbacks), UnorderedElementsAreArray(ids));
}

TEST_F(Cluster, AGatewayBringsItsWebhooksAndANodeWithoutABrokerRefusesCalls) {
  const std::string input = hooks_input("");
  configure(input);
  one.options.config = "admin.token = '" + one.options.admin_token + "'\n" + input;
  one.start();
  hooks_call(one, "PUT", "app/acme", {{"name", "Acme"}});
  hooks_call(one, "PUT", "app/acme/endpoint/main", {{"url", target.url()}});
  std::vector<std::string> ids;
  for (const char* note : {"first", "second", "third"}) ids.insert(ids.begin(), send_webhook(one, note));
  await_deliveries(one, "main", "success", 3);
  one.stop();

  const ReservedPort no_broker;
  configure(input, broker_url(no_broker.number()));
  one.start();
  for (const Request& request : {hooks_request("GET", "app/acme"), hooks_request("PUT", "app/b", {{"name", "B"}}),
                                 hooks_request("POST", "app/acme/msg", webhook_of(""))}) {
    EXPECT_EQ(one.exchange(request).status, 503) << request.path;
  }
  one.stop();

  // The leader has none of the finished messages.
  configure(input);
  second.join();
  leader();
  first.join();
  ids.insert(ids.begin(), send_webhook(two, "fourth"));
  EXPECT_EQ(listed_in_turn({&two, &one}, "app/acme/msg", "id"), ids);
  EXPECT_EQ(hooks_call(two, "GET", "app/acme/msg").at("data").back().at("payload").at("note"), "first");
  await_deliveries(two, "main", "success", 4);
  hooks_call(two, "POST", "app/acme/msg/" + ids[1] + "/endpoint/main/resend");
  EXPECT_THAT(target.await(5).back().body, HasSubstr("third"));
  hooks_call(two, "DELETE", "app/acme/msg/" + ids[2] + "/content");
  EXPECT_EQ(hooks_call(one, "GET", "app/acme/msg/" + ids[2]).at("payload"), Json({{"expired", true}}));
  hooks_call(one, "PUT", "app/acme/endpoint/late", {{"url", callbacks.url()}});
  hooks_call(one, "POST", "app/acme/endpoint/late/replay-missing", kEver);
  callbacks.await(3);
  EXPECT_THAT(bodies_at(callbacks),
              testing::UnorderedElementsAre(HasSubstr("first"), HasSubstr("third"), HasSubstr("fourth")));
}

TEST_F(Cluster, APayloadThatIsExpungedWhileANodeIsAwayLeavesThatNodeToo) {
  configure("[log]\nlevel = 'debug'\n[storage]\nerase_within = '5s'\n" + hooks_input(""));
  join_both();
  hooks_call(one, "PUT", "app/acme", {{"name", "Acme"}});
  const std::string expunged = send_webhook(two, "a secret"), kept = send_webhook(two, "no secret");
  two.stop();
  hooks_call(one, "DELETE", "app/acme/msg/" + expunged + "/content");

  // Two snapshots later the log no longer has the change, so the node must start from a snapshot.
  const std::string_view sign = "the snapshot of generation";
  const size_t before = one.log().size();
  ASSERT_TRUE(eventually([&] {
    send_webhook(one);
    const std::string later = one.log().substr(before);
    return later.find(sign) != later.rfind(sign);
  }));
  second.join();
  EXPECT_EQ(hooks_call(two, "GET", "app/acme/msg/" + expunged).at("payload"), Json({{"expired", true}}));
  one.stop();
  EXPECT_EQ(hooks_call(two, "GET", "app/acme/msg/" + kept).at("payload").at("note"), "no secret");
}

}  // namespace
}  // namespace safegate::test
