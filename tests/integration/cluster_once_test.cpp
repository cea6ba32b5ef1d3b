// What only the leader does: ticks, alerts and the polling for files. Each test changes the leader on the way.

#include <nlohmann/json.hpp>
#include <set>

#include "e2e/file_support.h"
#include "e2e/tcp_support.h"
#include "integration/cluster_support.h"

namespace safegate::test {
namespace {

// Returns the body of each message, in order. A leader that is killed may leave an attempt to be repeated.
Names bodies_once(const Target& target) {
  Names bodies;
  std::set<std::string> ids;
  for (const Request& request : target.requests()) {
    if (ids.insert(request.id()).second) bodies.push_back(request.body);
  }
  return bodies;
}

Names await_bodies_once(const Target& target, size_t count) {
  require(eventually([&] { return bodies_once(target).size() >= count; }),
          "there came only " + testing::PrintToString(bodies_once(target)));
  return bodies_once(target);
}

// Returns the alert's name, component or node, and state.
std::string summary_of_alert(const Json& alert) {
  const Json& subject = alert.at(alert.at("component").is_null() ? "node" : "component");
  return alert.at("name").get<std::string>() + " " + subject.get<std::string>() + " " +
         alert.at("state").get<std::string>();
}

Names await_notifications(const Target& pager, size_t count) {
  Names summaries = await_bodies_once(pager, count);
  for (std::string& each : summaries) each = summary_of_alert(Json::parse(each));
  return summaries;
}

void await_listed_alerts(const Gateway& node, const Names& wanted) {
  const auto are_listed = [&] {
    Names listed;
    for (const Json& alert : node.api("/api/alerts")) listed.push_back(summary_of_alert(alert));
    return listed == wanted;
  };
  if (!eventually(are_listed)) require(false, "the alerts are " + node.api("/api/alerts").dump());
}

TEST_F(Cluster, EachTickMakesOneMessageThroughChangesOfLeaderAndARollingReload) {
  const std::string job = http_output("job", target.url());
  configure(job);
  const std::string without_schedule = two.options.config;
  configure(job +
            "[input.tick]\ntype = 'schedule'\ncron = '* * * * * *'\nmissed = 'all'\nbody = '${schedule:time}'\n"
            "to = 'job'\n");
  first.join();
  ASSERT_EQ(&leader(), &first);
  second.join();
  const size_t before_kill = await_bodies_once(target, 1).size();
  one.kill();
  first.join();
  await_bodies_once(target, before_kill + 2);

  // The leader loses the schedule, and the node that still has it goes on where the leader stopped.
  Gateway& reloaded = leader().gateway;
  reload_with(reloaded,
              filled(without_schedule, {{"node = 'two'", &reloaded == &one ? "node = 'one'" : "node = 'two'"}}));
  const size_t before_stop = bodies_once(target).size();
  reloaded.stop();
  const Names ticks = await_bodies_once(target, before_stop + 2);
  const auto second_of = [](const std::string& time) { return std::stoi(time.substr(17, 2)); };
  for (size_t i = 1; i < ticks.size(); ++i)
    EXPECT_EQ(second_of(ticks[i]), (second_of(ticks[i - 1]) + 1) % 60) << testing::PrintToString(ticks);
}

TEST_F(Cluster, AnAlertIsSentOnceAndTheNextLeaderClearsIt) {
  target.down();
  configure("[alerts]\nto = 'pager'\n" + route_to(target.url(), "alerts.backlog.warning = '0s'\n" + kKeepRetrying) +
            http_output("pager", callbacks.url(), "ordered = true"));
  first.join();
  ASSERT_EQ(&leader(), &first);
  second.join();
  two.post("/in/in");
  for (const Gateway* node : {&one, &two}) await_listed_alerts(*node, {"backlog main raised"});
  callbacks.await(1);

  one.kill();
  // This alert shows that the next leader has judged the backlog too.
  two.api("/api/components/forward/stop", "POST");
  await_notifications(callbacks, 2);
  target.up();
  EXPECT_THAT(await_notifications(callbacks, 3),
              ElementsAre("backlog main raised", "stopped forward raised", "backlog main cleared"));
  await_listed_alerts(two, {"stopped forward raised"});
}

TEST_F(Cluster, AFollowersStorageAlertNamesItAndTheLeaderSendsIt) {
  configure("[alerts]\nto = 'pager'\n" + http_output("pager", callbacks.url(), "ordered = true"));
  const std::string usual = two.options.config;
  two.options.config =
      "storage.max_size = '8MiB'\n" + filled(usual, {{"[alerts]", "[alerts]\nstorage.warning = '5%'"}});
  first.join();
  ASSERT_EQ(&leader(), &first);
  second.join();
  one.submit({.target = target.url(), .headers = {{"X-SAFE-Delay", "1h"}}, .body = every_byte(900'000)});
  await_listed_alerts(one, {"storage two raised"});
  EXPECT_THAT(callbacks.first().body, HasSubstr("Storage on the node two is at"));
  reload_with(two, usual);
  EXPECT_THAT(await_notifications(callbacks, 2), ElementsAre("storage two raised", "storage two cleared"));
}

TEST_F(Cluster, TheNextLeaderFinishesTheClaimOfADeadOne) {
  const ScratchFolder shared_folder;
  const std::string inbox = shared_folder.path("inbox");
  std::filesystem::create_directory(inbox);
  const std::string done = shared_folder.write("done", "a file is in the way");
  configure("[input.in]\ntype = 'folder'\nto = 'main'\nsplit = 'lines'\npath = '" + inbox + "'\ndone = '" + done +
            "'\n" + kPollQuickly + http_output("main", target.url(), "ordered = true"));
  first.join();
  ASSERT_EQ(&leader(), &first);
  second.join();
  publish_file(inbox, "a", "1\n2\n");
  await_input_failure(two, "Not a directory");
  EXPECT_FALSE(two.logged("input in is failing"));
  EXPECT_THAT(names_in(inbox), ElementsAre(StartsWith("a.safegate-")));

  one.kill();
  std::filesystem::remove(done);
  publish_file(inbox, "b", "3\n");
  await_names(inbox, {});
  EXPECT_THAT(names_in(done), ElementsAre("a", "b"));
  EXPECT_THAT(await_bodies_once(target, 3), ElementsAre("1", "2", "3"));
  EXPECT_NE(two.api("/api/components/in").at("health"), "failing");
}

TEST_F(Cluster, ACommitThatIsNotConfirmedNeitherLosesNorRepeatsAPartOfAFile) {
  // The file takes several commits, and the link is cut after the first.
  constexpr size_t kLines = 12, kWidth = 100'000;
  const ScratchFolder shared_folder;
  const std::string inbox = shared_folder.path("inbox");
  std::filesystem::create_directory(inbox);
  const std::string routes = "[input.in]\ntype = 'folder'\nto = 'main'\nsplit = 'lines'\npath = '" + inbox + "'\n" +
                             kPollQuickly + http_output("main", target.url(), "ordered = true");
  TcpProxy link({.port = broker.port()});
  configure(routes, broker_url(link.port(), host));
  first.join();
  ASSERT_EQ(&leader(), &first);
  link.swallow_after(5 * kWidth);
  publish_file(inbox, "a", numbered_lines(kLines, kWidth));
  link.await_swallowing();
  link.refuse_connections();
  link.close_connections();
  link.pass_all();

  await_names(inbox, {});
  one.await_count("pending", 0);
  const Names parts = await_bodies_once(target, kLines);
  ASSERT_EQ(parts.size(), kLines);
  for (size_t i = 0; i < kLines; ++i) EXPECT_EQ(std::stoul(parts[i]), i + 1);
}

TEST_F(Cluster, ALeaderThatLosesItsBrokerLetsGoOfItsTcpConnections) {
  const Receiver receiver;
  TcpProxy link({.port = broker.port()});
  configure(route_to_tcp(receiver.port(), "framing = 'line'"), broker_url(link.port(), host));
  first.join();
  one.await_state(one.post("/in/in"), "finished");
  Stream connection = receiver.accept();
  link.refuse_connections();
  link.close_connections();
  EXPECT_TRUE(comes_to_its_end(connection));
  link.pass_all();
}

TEST_F(Cluster, AFollowerStoresAFramesPartsTogether) {
  const ReservedPort port;
  configure(http_output("main", target.url(), "ordered = true\nheaders.X-Part = '${split:part}'"));
  two.options.config += tcp_input(port.number(), "main", "split = 'hl7'");
  first.join();
  ASSERT_EQ(&leader(), &first);
  second.join();
  Stream sender = Stream::connect({.port = port.number()});
  sender.send(mllp(hl7_batch(hl7_message("1") + hl7_message("2"))));
  EXPECT_THAT(read_mllp(sender), AllOf(HasSubstr("MSA|AA|1|"), HasSubstr("MSA|AA|2|")));
  EXPECT_EQ(target.await(2).back().header("X-Part"), "2");
  EXPECT_THAT(bodies_at(target), ElementsAre(hl7_message("1"), hl7_message("2")));
}

}  // namespace
}  // namespace safegate::test
