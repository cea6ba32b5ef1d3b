// Following one patient: properties from fields, searches by them, a message's steps, and lockers' retention.
#include "cli_support.h"

namespace safegate::test::api {
namespace {

std::string adt_about(const std::string& identifiers, const std::string& event = "A01") {
  return "MSH|^~\\&|A|B|C|D|20260131||ADT^" + event + "|1|P|2.5\rPID|1||" + identifiers + "||DOE^JANE\r";
}

Json properties_of(const Gateway& gateway, const std::string& id) {
  return gateway.api("/api/messages/" + id).at("properties");
}

// Returns each step as its type, its component and what it changed.
Words steps_in(const Json& steps) {
  Words lines;
  for (const Json& step : steps) {
    std::string& line = lines.emplace_back(step.at("type"));
    line += " " + step.at("component").get<std::string>() + (step.at("body_changed") == true ? " body" : "");
    if (step.at("properties").is_null()) line += " hidden";
    for (const Json& change : step.at("properties")) {
      const std::string name = change.at("name");
      if (!name.starts_with("http:")) line += " " + name + change.at("before").dump() + change.at("after").dump();
    }
    std::erase(line, '"');
  }
  return lines;
}

TEST(InputProperties, AreSetFromEachFormatBeforeTheRulesAndFindTheirMessages) {
  Gateway gateway({.config = R"(
    [input.adt]
    type = 'http'
    properties = { mrn = ' pid-3.1 ', kind = 'MSH-9.2' }
    to = [{ if = { kind = '^A01$' }, to = 'admitted' }, { to = 'other' }]
    [input.documents]
    type = 'http'
    properties = { mrn = '/patient/id' }
    to = 'other'
    [output.admitted]
    type = 'sink'
    [output.other]
    type = 'sink'
  )"});
  std::string many = "0";
  for (int i = 1; i <= 100; ++i) many += "~n" + std::to_string(i);
  // A cluster lists messages in the order in which they ended.
  const auto post = [&](const std::string& path, const std::string& body) {
    std::string id = gateway.post(path, body);
    gateway.await_state(id, "finished");
    return id;
  };
  const Ids ids = {post("/in/adt", adt_about("7^^^H~~ 8 ^^^N~7")),
                   post("/in/adt", "BHS|^~\\&\r" + adt_about("9", "A08") + adt_about("8", "A08")),
                   post("/in/documents", "\xEF\xBB\xBF{\"patient\": {\"id\": [8, null, \"J\"]}}"),
                   post("/in/documents", "<patient><id>X</id><id>\n 8\n</id></patient>"),
                   post("/in/adt", adt_about("\"\"")),
                   post("/in/adt", "not HL7"),
                   post("/in/adt", adt_about(std::string(1025, 'x') + "~5")),
                   post("/in/adt", adt_about(many))};
  gateway.await_count("finished", 8);
  EXPECT_EQ(gateway.api("/api/messages/" + ids[0]).at("component"), "admitted");
  EXPECT_EQ(gateway.api("/api/messages/" + ids[1]).at("component"), "other");
  const Words values = {R"(["7","8"])", R"(["9","8"])", R"(["8","J"])", R"(["X","8"])", "null", "null", R"("5")"};
  for (size_t i = 0; i < values.size(); ++i) EXPECT_EQ(properties_of(gateway, ids[i])["mrn"].dump(), values[i]) << i;
  EXPECT_FALSE(properties_of(gateway, ids[4]).contains("FieldError"));
  EXPECT_THAT(properties_of(gateway, ids[5])["FieldError"].dump(), HasSubstr("mrn: "));
  EXPECT_THAT(gateway.property(ids[6], "FieldError"), HasSubstr("over 1024 bytes"));
  EXPECT_THAT(gateway.property(ids[7], "FieldError"), HasSubstr("first 100 values"));

  gateway.crash_and_restart();
  EXPECT_THAT(ids_found(gateway, "limit=1&property=mrn=8"), ElementsAre(ids[3], ids[2], ids[1], ids[0]));
  EXPECT_THAT(ids_found(gateway, "property=mrn=8&property=kind=A08"), ElementsAre(ids[1]));
  EXPECT_THAT(ids_found(gateway, "property=mrn=j"), IsEmpty());
  EXPECT_EQ(ended_job(gateway, {{"action", "delete"}, {"filter", {{"property", "mrn=8"}}}}).at("done"), 4);
  EXPECT_THAT(ids_found(gateway, "property=mrn=7"), IsEmpty());
}

TEST(InputProperties, FollowASplitAnEditAndAReinjection) {
  Target bad(answer(400));
  Gateway gateway({.config = R"(
    [input.batches]
    type = 'http'
    properties = { mrn = 'PID-3.1' }
    to = 'split'
    [input.adt]
    type = 'http'
    properties = { mrn = 'PID-3.1' }
    to = 'main'
    [filter.split]
    type = 'script'
    to = 'main'
    script = 'input[0].text.split(/(?=MSH)/).forEach(function (text) { output.append(input[0]).text = text; });'
  )" + http_output("main", bad)});
  const std::string batch = gateway.post("/in/batches", adt_about("1") + adt_about("2"));
  const std::string id = gateway.post("/in/adt", adt_about("3"));
  gateway.await_error(id);
  gateway.await_events(batch, "error_queue", 2);
  const std::vector<Json> found = rows_found(gateway, "queue=error&property=mrn=2");
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].at("match_count"), 1);
  EXPECT_EQ(found[0].at("copy"), batch + "-2");
  EXPECT_THAT(steps_in(gateway.api("/api/messages/" + batch + "-2/steps")),
              ElementsAre("received batches mrn[][1,2]", "split split body mrn[1,2][2]"));

  act(gateway, id, "edit", {{"body", adt_about("4")}});
  EXPECT_THAT(ids_found(gateway, "property=mrn=4"), ElementsAre(id));
  EXPECT_THAT(ids_found(gateway, "property=mrn=3"), IsEmpty());
  act(gateway, id, "edit", {{"properties", {{"mrn", "5"}}}});
  act(gateway, id, "reinject");
  EXPECT_THAT(ids_found(gateway, "property=mrn=5"), ElementsAre(id));
  EXPECT_THAT(
      steps_in(gateway.api("/api/messages/" + id + "/steps")),
      ElementsAre("received adt mrn[][3]", "edited main body mrn[3][4]", "edited main mrn[4][5]", "reinjected adt"));
}

TEST(InputProperties, AreSetWhenAMessageThatCameBeforeThemIsReprocessedOrReinjected) {
  const std::string routes = R"(
    output.done = { type = 'sink' }
    [input.adt]
    type = 'http'
    to = [{ if = { mrn = '.' }, to = 'done' }]
  )";
  Gateway gateway({.config = routes});
  Ids ids;
  while (ids.size() < 2) gateway.await_error(ids.emplace_back(gateway.post("/in/adt", adt_about("1"))));
  gateway.write_config(routes + "properties = { mrn = 'PID-3.1' }");
  gateway.api("/api/reload", "POST");
  act(gateway, ids[0], "reprocess");
  act(gateway, ids[1], "reinject");
  gateway.await_count("finished", 2);
  EXPECT_THAT(ids_found(gateway, "property=mrn=1"), ElementsAre(ids[1], ids[0]));
}

TEST(Steps, ShowWhatFiltersRoutersAndRepliesChangedWithinTheUsersLockers) {
  Target asked(answer(200, R"({"bed": "12"})"));
  Gateway gateway({.config = R"(
    [input.adt]
    type = 'http'
    properties = { mrn = 'PID-3.1' }
    to = 'tag'
    [filter.tag]
    type = 'script'
    to = 'rename'
    script = """var m = output.append(input[0]); m.setProperty('mrn', 'H1');
                m.setProperty('link', 'http://user:secret@host/');"""
    [filter.rename]
    type = 'script'
    to = 'ask'
    script = "output.append(input[0]).setField('PID-5.2', 'JOAN');"
    [output.onward]
    type = 'router'
    destination = 'beds'
    [input.beds]
    type = 'router'
    locker = 'ward'
    properties = { bed = '/bed' }
    to = 'done'
    [output.done]
    type = 'sink'
    locker = 'ward'
    [user.nurse]
    token = 'the-token-of-the-nurse'
    rights = { ward = ['read_messages'] }
    [user.clerk]
    token = 'the-token-of-the-clerk'
    rights = { default = ['read_messages'] }
  )" + http_output("ask", asked, "mode = 'out-in'\non_reply = 'onward'")});
  const std::string id = gateway.post("/in/adt", adt_about("1"));
  gateway.await_state(id, "finished");
  gateway.crash_and_restart();
  const std::string path = "/api/messages/" + id + "/steps";
  const Json steps = gateway.api(path);
  const std::string tagged = "filtered tag link[][http://***@host/] mrn[1][H1]";
  ASSERT_THAT(steps_in(steps), ElementsAre("received adt mrn[][1]", tagged, "filtered rename body", "sent ask",
                                           "replied ask body", "received beds bed[][12]"));
  EXPECT_EQ(output_of(gateway, {"messages", "body", id, "--key", steps[2].at("key_before")}), adt_about("1"));
  EXPECT_THAT(output_of(gateway, {"messages", "body", id, "--key", steps[2].at("key")}), HasSubstr("DOE^JOAN"));
  EXPECT_THAT(output_of(gateway, {"messages", "steps", id}), HasSubstr("mrn: 1 -> H1"));

  const auto steps_for = [&](const std::string& user) {
    const Request request{"GET", path, {{"Authorization", "Bearer the-token-of-the-" + user}}};
    return steps_in(Json::parse(Client(gateway.admin_endpoint()).exchange(request).body).at("data"));
  };
  EXPECT_THAT(steps_for("nurse"), ElementsAre("received beds bed[][12]"));
  EXPECT_THAT(steps_for("clerk"),
              ElementsAre("received adt mrn[][1]", tagged, "filtered rename body", "sent ask", "replied ask body"));
}

TEST(Steps, ALockersUserFindsAMessageAsItLeftTheirLocker) {
  Target asked(answer(200, "ACK"));
  Gateway gateway({.config = R"(
    [input.adt]
    type = 'http'
    properties = { mrn = 'PID-3.1' }
    to = 'tag'
    [filter.tag]
    type = 'script'
    to = 'ask'
    script = "output.append(input[0]).setProperty('kind', 'lab');"
    [output.acks]
    type = 'sink'
    [output.onward]
    type = 'router'
    destination = 'bills'
    [input.bills]
    type = 'router'
    locker = 'bill'
    to = 'price'
    [filter.price]
    type = 'script'
    locker = 'bill'
    to = 'done'
    script = "var m = output.append(input[0]); m.setProperty('mrn', 'B7'); m.setProperty('price', 'high');"
    [output.done]
    type = 'sink'
    locker = 'bill'
    [user.lab]
    token = 'the-token-of-the-lab'
    rights = { default = ['read_messages'] }
  )" + http_output("ask", asked, "mode = 'out-in'\non_reply = 'acks'\non_success = 'onward'")});
  const std::string id = gateway.post("/in/adt", adt_about("7")), path = "/api/messages/" + id;
  gateway.await_state(id, "finished");
  const auto get = [&](const std::string& target) {
    const Request request{"GET", target, {{"Authorization", "Bearer the-token-of-the-lab"}}};
    return Client(gateway.admin_endpoint()).exchange(request).body;
  };
  EXPECT_THAT(get("/api/messages?property=mrn=7"), HasSubstr(id));
  for (const std::string foreign : {"mrn=B7", "price=high"})
    EXPECT_THAT(get("/api/messages?property=" + foreign), testing::Not(HasSubstr(id)));
  EXPECT_EQ(get(path + "/body"), adt_about("7"));
  EXPECT_THAT(steps_in(Json::parse(get(path + "/steps")).at("data")), testing::Contains("filtered tag kind[][lab]"));
  EXPECT_THAT(get(path) + get(path + "/steps"), testing::Not(HasSubstr("price")));
}

TEST(History, ALockerHasItsOwnFromAReloadOn) {
  const std::string routes = R"(
    input.lab = { type = 'http', locker = 'lab', to = 'filed' }
    output.filed = { type = 'sink', locker = 'lab' }
    input.orders = { type = 'http', to = 'done' }
    output.done = { type = 'sink' }
  )";
  Gateway gateway({.config = routes, .shards = 1});
  const std::string kept = gateway.post("/in/lab"), dropped = gateway.post("/in/orders");
  gateway.await_count("finished", 2);
  gateway.write_config(routes + "storage.history = '0s'\nlocker.lab.history = '7d'\n");
  gateway.api("/api/reload", "POST");
  gateway.await_state(dropped, "");
  EXPECT_EQ(gateway.state(kept), "finished");
}

TEST(Check, NamesMistakesInPropertiesAndLockers) {
  const ScratchFolder folder;
  const ProcessResult checked = run_safegate({"check", "--config", folder.write("safegate.toml", R"(
    output.done = { type = 'sink', locker = 'lab' }
    locker = { labs = { history = '7d' }, lab = { history = 'long', size = 1 } }
    [input.adt]
    type = 'http'
    locker = 'lab'
    to = 'done'
    properties = { mrn = 'PID.3', 'http:path' = '/a', ErrorDetail = '/a', blank = '' }
  )")});
  for (const char* words :
       {"mrn: expected an HL7 path", "letters, digits", "sets this property itself", "blank: expected a field",
        R"(the nearest right name is "lab")", "locker.lab.history", "locker.lab.size"}) {
    EXPECT_THAT(checked.output, HasSubstr(words));
  }
}

}  // namespace
}  // namespace safegate::test::api
