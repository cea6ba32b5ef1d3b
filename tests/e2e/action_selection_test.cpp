// An action reaches the copies that were selected, and no others.
#include "cli_support.h"

namespace safegate::test::api {
namespace {

using testing::Pair;

class ExactActions : public testing::Test {
 protected:
  static std::string retrying(const std::string& name, const Target& target, const std::string& more = "") {
    return "[output." + name + "]\ntype = 'http'\nurl = '" + target.url() +
           "'\nretry = { max = 9, interval = '1h' }\n" + more + "\n";
  }
  void start(const std::string& routes, const std::string& of_a = "") {
    gateway.options.config = routes + retrying("a", a, of_a) + retrying("b", b) + retrying("c", c);
    gateway.start();
  }
  // Waits until the message's copies have had that many attempts in all.
  std::string post(size_t attempts, const std::string& body = "x") {
    const std::string id = gateway.post("/in/orders", body);
    gateway.await_events(id, "attempt", attempts);
    return id;
  }
  std::vector<std::string> states(const std::string& id) const {
    std::vector<std::string> found;
    for (const auto& [copy, state] : copy_states(gateway, id)) found.push_back(state);
    return found;
  }
  Response post_if(const std::string& path, const std::string& etag, const Json& body = Json::object()) const {
    const Headers headers = {{"Authorization", "Bearer " + gateway.admin_token()}, {"If-Match", etag}};
    return Client(gateway.admin_endpoint()).exchange({"POST", "/api/messages/" + path, headers, body.dump()});
  }
  Json only_match(const std::string& query) const {
    const std::vector<Json> rows = rows_found(gateway, query);
    require(rows.size() == 1 && rows[0].at("match_count") == 1, query + " found " + Json(rows).dump());
    return rows[0].at("matches").at(0);
  }

  Target a, b, c;
  Gateway gateway{{.start = false}};
};

TEST_F(ExactActions, DoNotFallBackToACopyThatWaitsElsewhere) {
  b.behave(answer(503));
  start(orders_to("['a', 'b']"));
  const std::string id = post(2);
  EXPECT_THAT(output_of(gateway, {"messages", "cancel", "--state", "pending", "--output", "a"}),
              HasSubstr("0 messages"));
  EXPECT_THAT(output_of(gateway, {"messages", "redirect", "--state", "pending", "--output", "a", "--to", "c"}),
              HasSubstr("0 messages"));
  EXPECT_THAT(states(id), ElementsAre("finished", "pending"));
  EXPECT_EQ(only_match("state=pending").at("component"), "b");
  EXPECT_EQ(output_of(gateway, {"messages", "list", "--state", "pending", "--ids"}), id + "-2\n");
  EXPECT_EQ(output_of(gateway, {"messages", "list", "--ids"}), id + "\n");
}

TEST_F(ExactActions, CancelOnlyTheCopyThatWaitsForTheDestination) {
  a.behave(answer(503));
  b.behave(answer(503));
  start(orders_to("['a', 'b']"));
  const std::string id = post(2);
  output_of(gateway, {"messages", "cancel", "--state", "pending", "--destination", a.origin()});
  EXPECT_THAT(states(id), ElementsAre("cancelled", "pending"));
  const Json last = gateway.api("/api/messages/" + id).at("events").back();
  EXPECT_EQ(last.at("user"), "superuser");
  EXPECT_EQ(last.at("job"), gateway.api("/api/jobs").at(0).at("id"));
}

TEST_F(ExactActions, LeaveCopiesThatGotTheStatusAfterTheCount) {
  a.behave(answer(503));
  start(orders_to("'a'"));
  const std::string counted = post(1);
  gateway.api("/api/components/a/stop", "POST");
  const std::string later = gateway.post("/in/orders");
  Json order = {{"action", "cancel"}, {"filter", {{"state", "pending"}, {"status", 503}}}};
  order["as_of"] = gateway.api("/api/jobs/preview", "POST", order.dump()).at("as_of");
  gateway.api("/api/components/a/start", "POST");
  gateway.await_events(later, "attempt", 1);
  ended_job(gateway, order);
  EXPECT_THAT(states(counted), ElementsAre("cancelled"));
  EXPECT_THAT(states(later), ElementsAre("pending"));
}

TEST_F(ExactActions, ResendOnlyTheLatestRunOfAReinjectedMessage) {
  start(orders_to("['a', 'b']"));
  const std::string id = post(2, "wrong");
  output_of(gateway, {"messages", "edit", id, "--body", "right"});
  EXPECT_THAT(output_of(gateway, {"messages", "list", "--output", "a"}), HasSubstr("edit not sent"));
  output_of(gateway, {"messages", "reinject", id});
  gateway.await_events(id, "attempt", 4);
  EXPECT_THAT(output_of(gateway, {"messages", "list", "--output", "a"}), HasSubstr("earlier version"));
  EXPECT_EQ(ended_job(gateway, {{"action", "resend"}, {"filter", {{"output", "a"}}}}).at("failed"), 0);
  gateway.await_state(id, "finished");
  output_of(gateway, {"messages", "resend", id + "-2"});
  gateway.await_state(id, "finished");
  EXPECT_THAT(bodies_at(a), ElementsAre("wrong", "right", "right"));
  EXPECT_THAT(bodies_at(b), ElementsAre("wrong", "right", "right"));
}

TEST_F(ExactActions, ReprocessAtTheNamedPrimaryWhenItsFallbackHasFailedToo) {
  a.behave(answer(422));
  b.behave(answer(422));
  start(orders_to("'a'"), "on_failure = 'b'");
  const std::string id = post(2);
  a.behave(answer(200));
  output_of(gateway, {"messages", "reprocess", "--queue", "failed_archive", "--output", "a"});
  gateway.await_state(id, "finished");
  EXPECT_EQ(a.count(), 2U);
  EXPECT_EQ(b.count(), 1U);
  EXPECT_THAT(rows_found(gateway, "queue=failed_archive"), IsEmpty());
}

TEST_F(ExactActions, AWaitingCopyCountsAsQueuedBesideAFailedOne) {
  a.behave(answer(401));
  b.behave(answer(503));
  start(orders_to("['a', 'b']"));
  post(2);
  EXPECT_EQ(gateway.api("/api/status").at("queued"), 1);
  EXPECT_THAT(output_of(gateway, {"status"}), testing::ContainsRegex("Pending +1"));
}

TEST_F(ExactActions, RefuseATimeThatLacksItsUnit) {
  start(orders_to("'a'"));
  for (const char* since : {"2", "20260131"})
    EXPECT_THAT(command(gateway, {"messages", "resend", "--since", since}), ExitsWith(2, "is ambiguous"));
}

TEST_F(ExactActions, RedirectEveryPartOfOnePatientOnceAndNoOther) {
  start(orders_to("'split'") + split_to("['b', 'c']"));
  const std::string id = post(9, "811 one,822 two,833 three,822 four");
  output_of(gateway, {"messages", "redirect", "--property", "mrn=822", "--to", "a"});
  gateway.await_state(id, "finished");
  EXPECT_THAT(bodies_at(a), testing::UnorderedElementsAre("822 two", "822 four"));
  EXPECT_THAT(gateway.admin("/api/messages/" + id + "-9/edit", "POST", R"({"body": "y"})"), IsRefusal(404));
  EXPECT_THAT(gateway.admin("/api/messages/" + id + "/edit", "POST", R"({"body": "y"})"),
              IsRefusal(409, "different bodies"));
}

TEST_F(ExactActions, ReplayAnOrderedOutputInOrderOfArrivalOverAllStores) {
  a.behave(answer(422));
  start(orders_to("'a'"), "ordered = true");
  Words sent;
  Ids ids;
  for (int i = 0; i < 40; ++i) {
    sent.push_back(std::to_string(i));
    ids.push_back(gateway.post("/in/orders", sent.back(), {{"X-SAFE-Order-Key", sent.back()}}));
  }
  gateway.await_count("error", 40);
  // The oldest now failed last.
  act(gateway, ids.front(), "reprocess");
  gateway.await_events(ids.front(), "error_queue", 2);
  a.behave(answer(200));
  output_of(gateway, {"messages", "reprocess", "--queue", "error", "--output", "a"});
  gateway.await_count("finished", 40);
  EXPECT_EQ(bodies_at(a, 41), sent);
}

TEST_F(ExactActions, LeaveTheSendersDelayUnlessToldOtherwise) {
  a.behave(in_turn({answer(503), answer(200)}));
  start(orders_to("'a'"));
  const std::string retry = post(1, "retry");
  const std::string later = gateway.post("/in/orders", "later", {{"X-SAFE-Delay", "30d"}});
  EXPECT_THAT(output_of(gateway, {"messages", "retry-now", "--state", "pending", "--destination", a.origin()}),
              HasSubstr("1 message hurried"));
  gateway.await_state(retry, "finished");
  output_of(gateway, {"messages", "redirect", "--state", "pending", "--to", "b"});
  EXPECT_EQ(only_match("state=pending&output=b").at("delayed"), true);
  output_of(gateway, {"messages", "retry-now", "--state", "pending", "--delayed"});
  gateway.await_state(later, "finished");
  EXPECT_THAT(bodies_at(a), ElementsAre("retry", "retry"));
  EXPECT_THAT(bodies_at(b), ElementsAre("later"));
}

TEST_F(ExactActions, ResendToOneOutputWhatItGotAndFollowNoConnector) {
  start(orders_to("'a'") + split_to("'b'"), "on_success = 'split'\non_failure = 'c'");
  const std::string id = post(4, "811,822");
  const Json order = {{"action", "resend"}, {"filter", {{"output", "a"}}}};
  EXPECT_EQ(ended_job(gateway, order).at("done"), 1);
  gateway.await_events(id, "attempt", 5);
  gateway.await_state(id, "finished");
  EXPECT_THAT(bodies_at(a), ElementsAre("811,822", "811,822"));
  EXPECT_EQ(a.requests().back().id(), id);

  a.behave(answer(422));
  EXPECT_EQ(ended_job(gateway, order).at("done"), 1);
  gateway.await_state(id, "error");
  a.behave(answer(200));
  gateway.restart();
  act(gateway, id, "reprocess");
  gateway.await_state(id, "finished");
  EXPECT_EQ(a.count(), 4U);
  EXPECT_EQ(b.count(), 2U);
  EXPECT_EQ(c.count(), 0U);
}

TEST_F(ExactActions, ResendWithoutCallingBackAgain) {
  start("");
  const std::string id = gateway.submit({.target = a.url(), .callback = b.url()});
  gateway.await_events(id, "called_back");
  output_of(gateway, {"messages", "resend", "--state", "finished"});
  gateway.await_events(id, "attempt", 3);
  gateway.await_state(id, "finished");
  EXPECT_EQ(a.count(), 2U);
  EXPECT_EQ(b.count(), 1U);
}

TEST_F(ExactActions, RefuseToReinjectAPart) {
  start(orders_to("['a', 'b']"));
  const std::string id = post(2);
  EXPECT_THAT(gateway.admin("/api/jobs", "POST", R"({"action": "reinject", "filter": {"output": "a"}})"),
              IsRefusal(400, "resend"));
  EXPECT_THAT(gateway.admin("/api/messages/" + id + "-1/reinject", "POST"), IsRefusal(400, "resend"));
  EXPECT_THAT(gateway.api("/api/jobs"), IsEmpty());
  output_of(gateway, {"messages", "reinject", "--text", "x"});
  gateway.await_events(id, "attempt", 4);
  EXPECT_EQ(a.count() + b.count(), 4U);
}

TEST_F(ExactActions, DeleteTheMatchingCopiesAndTheMessageWithItsLast) {
  a.behave(answer(422));
  b.behave(answer(422));
  start(orders_to("['a', 'b']"));
  const std::string id = post(2);
  output_of(gateway, {"messages", "delete", "--queue", "error", "--output", "a"});
  gateway.crash_and_restart();
  EXPECT_THAT(copy_states(gateway, id), ElementsAre(Pair(id + "-2", "error")));
  EXPECT_THAT(gateway.admin("/api/messages/" + id + "-1"), IsRefusal(404));
  EXPECT_THAT(ids_found(gateway, "output=a"), IsEmpty());
  EXPECT_THAT(gateway.admin("/api/messages/" + id + "/reinject", "POST"), IsRefusal(409, "deleted"));
  EXPECT_EQ(gateway.admin("/api/messages/" + id + "/body").body, "x");
  gateway.api("/api/messages/" + id + "-2", "DELETE");
  EXPECT_THAT(gateway.admin("/api/messages/" + id), IsRefusal(404));
  EXPECT_EQ(gateway.count("error") + gateway.count("finished"), 0);
  gateway.stop();
  EXPECT_THAT(run_safegate({"verify", "--data", gateway.data()}), ExitsWith(0, "no damage"));
}

TEST_F(ExactActions, CoverWhatWasCountedAndNothingLater) {
  a.behave(answer(422));
  b.behave(answer(503));
  start(orders_to("['a', 'b']"));
  const std::string first = post(2);
  post(2);
  const Json counted = json_of(gateway, {"messages", "delete", "--all", "--dry-run"});
  EXPECT_EQ(counted.at("by_output"), Json::parse(R"([{"output": "a", "copies": 2}])"));
  EXPECT_EQ(counted.at("refused"), 2);

  for (int i = 0; i < 10; ++i) post(2);
  act(gateway, first + "-2", "cancel");
  command(gateway, {"messages", "delete", "--all", "--as-of", counted.at("as_of")});
  EXPECT_EQ(gateway.count("error"), 10);
  EXPECT_THAT(states(first), ElementsAre("cancelled"));
}

TEST_F(ExactActions, TakeAKeyForOneCopyWithoutItsCallback) {
  a.behave(answer(422, R"({"error": "no such order"})"));
  b.behave(answer(503));
  start("");
  const std::string id = gateway.submit({.target = a.url(), .callback = b.url(), .body = "order 17"});
  gateway.await_events(id, "attempt", 2);
  const Json row = only_match("queue=error&output=forward");
  EXPECT_EQ(row.at("excerpt"), "order 17");
  EXPECT_EQ(row.at("status"), 422);
  EXPECT_EQ(gateway.api("/api/messages/" + id).at("events").at(1).at("answer"), R"({"error": "no such order"})");
  EXPECT_EQ(post_if(id + "/cancel?key=" + row.at("key").get<std::string>(), row.at("etag")).status, 200);
  EXPECT_THAT(states(id), ElementsAre("cancelled", "pending"));
}

TEST_F(ExactActions, ActOnceOnTheVersionThatWasSeen) {
  a.behave(answer(422));
  start(orders_to("'a'"));
  const std::string id = post(1);
  const std::string seen = gateway.admin("/api/messages/" + id).header("ETag");
  EXPECT_EQ(post_if(id + "/reprocess", seen).status, 200);
  gateway.await_events(id, "error_queue", 2);
  EXPECT_THAT(post_if(id + "/reprocess", seen), IsRefusal(412, "changed"));

  const std::string both_saw = gateway.api("/api/messages/" + id).at("etag");
  EXPECT_EQ(post_if(id + "/edit", "W/" + both_saw, {{"body", "first"}}).status, 200);
  EXPECT_THAT(post_if(id + "/edit", both_saw, {{"body", "second"}}), IsRefusal(412));
  EXPECT_EQ(gateway.admin("/api/messages/" + id + "/body").body, "first");
  EXPECT_EQ(a.count(), 2U);
}

TEST_F(ExactActions, EditAndSendWholeOrNotAtAll) {
  start(orders_to("'a'"));
  const std::string id = post(1, "sent");
  const std::string path = "/api/messages/" + id;
  EXPECT_EQ(gateway.api(path).at("actions"), Json({"reinject", "redirect", "edit", "delete", "resend"}));
  EXPECT_THAT(gateway.admin(path + "/edit", "POST", R"({"body": "new", "then": "reprocess"})"), IsRefusal(409));
  EXPECT_EQ(gateway.admin(path + "/body").body, "sent");

  gateway.api("/api/components/a/stop", "POST");
  const Json acted = gateway.api(path + "/edit", "POST", R"({"body": "new", "then": "resend"})");
  EXPECT_THAT(acted.at("notices").dump(), HasSubstr("a is stopped"));
  gateway.api("/api/components/a/start", "POST");
  EXPECT_EQ(a.await(2).back().body, "new");
  EXPECT_EQ(gateway.admin(path + "/body?key=0").body, "sent");
}

TEST_F(ExactActions, GroupAndFindFailuresByStatus) {
  a.behave([](Exchange& each) { each.reply(std::stoi(each.request.body)); });
  start(orders_to("'a'"));
  const std::string edited = post(1, "403");
  for (const char* status : {"422", "403", "422", "422"}) post(1, status);
  act(gateway, edited, "edit", {{"properties", {{"seen", "yes"}}}});
  std::vector<std::pair<int, int>> groups;
  for (const Json& group : gateway.api("/api/errorqueue/groups"))
    groups.emplace_back(group.at("status"), group.at("count"));
  EXPECT_THAT(groups, ElementsAre(Pair(422, 3), Pair(403, 2)));
  EXPECT_EQ(ids_found(gateway, "queue=error&status=403").size(), 2U);
  EXPECT_THAT(ids_found(gateway, "queue=error&status=none"), IsEmpty());
  EXPECT_THAT(gateway.admin("/api/messages?status=4xx"), IsRefusal(400, "status must be"));
  EXPECT_THAT(gateway.admin("/api/messages?queue=error&state=pending"), IsRefusal(400, "no copy is both"));
}

TEST_F(ExactActions, ShowAPieceOfTheBodyRoundTheTextInItsCharacterSet) {
  start(orders_to("'a'"));
  gateway.post("/in/orders", std::string(5000, '.') + "M\xFCller" + std::string(5000, '.'),
               {{"Content-Type", "text/plain; charset=iso-8859-1"}});
  gateway.await_count("finished", 1);
  const std::string excerpt = only_match("text=ller").at("excerpt");
  EXPECT_THAT(excerpt, HasSubstr("Müller"));
  EXPECT_LT(excerpt.size(), 300U);
}

TEST_F(ExactActions, ShowAndChangeNothingOfAnotherLocker) {
  a.behave(answer(422, "ours"));
  b.behave(answer(422, "their secret"));
  const auto crossing = [](const std::string& from, const std::string& locker, const std::string& output) {
    return "[output.to_" + output + "]\ntype = 'router'\nlocker = '" + from + "'\ndestination = 'for_" + output +
           "'\n[input.for_" + output + "]\ntype = 'router'\nlocker = '" + locker + "'\nto = '" + output + "'\n";
  };
  gateway.options.config =
      orders_to("['to_a', 'to_b']") + crossing("default", "ward", "a") + crossing("default", "lab", "b") +
      crossing("lab", "ward", "c") + http_output("a", a, "locker = 'ward'") +
      http_output("b", b, "locker = 'lab'\non_failure = 'to_c'") + http_output("c", c, "locker = 'ward'") +
      "[user.nurse]\ntoken = 'nurse'\nrights = { ward = ['read_messages', 'modify_messages'] }\n";
  gateway.start();
  const std::string id = post(6);
  const auto as_nurse = [&](const std::string& path, const std::string& method = "GET", const std::string& body = "") {
    return Client(gateway.admin_endpoint())
        .exchange({method, "/api/" + path, {{"Authorization", "Bearer nurse"}}, body});
  };
  for (const std::string& path : Words{"messages", "messages/" + id, "messages/" + id + "-2", "errorqueue/groups"}) {
    const Response response = as_nurse(path);
    EXPECT_EQ(response.status, 200) << path;
    for (const std::string& secret : Words{"their secret", b.origin(), "\"b\"", "\"orders\""})
      EXPECT_THAT(response.body, Not(HasSubstr(secret))) << path;
  }
  EXPECT_THAT(as_nurse("messages/" + id).body, HasSubstr("ours"));
  for (const char* query : {"output=b", "queue=failed_archive", "property=ResponseBody=their%20secret"})
    EXPECT_THAT(Json::parse(as_nurse(std::string("messages?") + query).body).at("data"), IsEmpty()) << query;
  EXPECT_THAT(as_nurse("messages/" + id + "/body?original=true"), IsRefusal(404));
  EXPECT_THAT(as_nurse("messages/" + id + "-2/resend", "POST", R"({"output": "b"})"), IsRefusal(403));
  EXPECT_THAT(as_nurse("messages/" + id + "/reinject", "POST"), IsRefusal(403));
}

TEST_F(ExactActions, KeepAnOrderKeyWhenTheOutputsAddressChanges) {
  a.behave(answer(503));
  const auto routes = [&](const Target& target) { return orders_to("'out'") + retrying("out", target); };
  gateway.options.config = routes(a);
  gateway.start();
  const auto post_keyed = [&](const char* body) {
    return gateway.post("/in/orders", body, {{"X-SAFE-Order-Key", "k"}});
  };
  const std::string first = post_keyed("1");
  post_keyed("2");
  gateway.await_events(first, "attempt");
  gateway.write_config(gateway.options.config = routes(b));
  gateway.api("/api/reload", "POST");
  post_keyed("3");
  gateway.restart();
  post_keyed("4");
  gateway.await_state(gateway.post("/in/orders", "no key"), "finished");
  act(gateway, first, "retry-now");
  gateway.await_count("finished", 5);
  EXPECT_THAT(bodies_at(b), ElementsAre("no key", "1", "2", "3", "4"));
}

}  // namespace
}  // namespace safegate::test::api
