// What the leader imports into the log: all that 0.1.0 has left in a broker, and the work queues' dead letters.
#include <ctime>

#include "e2e/api_support.h"
#include "integration/cluster_support.h"
#include "support/fault_injector.h"
#include "support/paths.h"

namespace safegate::test {
namespace {

void declare_and_bind(const Cluster& test, const std::string& name, const std::vector<std::string>& keys,
                      const Json& arguments = Json::object()) {
  test.broker.manage("PUT", "queues/" + test.host + "/" + name,
                     Json{{"durable", true}, {"arguments", arguments}}.dump());
  for (const std::string& key : keys)
    test.broker.manage("POST", "bindings/" + test.host + "/e/safegate/q/" + name, Json{{"routing_key", key}}.dump());
}

void publish_base64(const Cluster& test, const std::string& key, const std::string& payload) {
  const Json publishing = {
      {"routing_key", key}, {"payload", payload}, {"payload_encoding", "base64"}, {"properties", Json::object()}};
  test.broker.manage("POST", "exchanges/" + test.host + "/safegate/publish", publishing.dump());
}

Json take_first_of(const Cluster& test, const std::string& queue) {
  Json taken;
  const auto take = [&] {
    taken = test.broker.manage("POST", "queues/" + test.host + "/" + queue + "/get",
                               R"({"count": 1, "ackmode": "ack_requeue_false", "encoding": "base64"})");
    return !taken.empty();
  };
  require(eventually(take), "nothing came to " + queue);
  return taken[0];
}

// Returns a connection that reads the queue and acknowledges nothing, as a node of 0.1.0 does while its output is
// stopped.
Stream reader_of(const Cluster& test, const std::string& queue) {
  const auto number = [](size_t value, int bytes) {
    std::string text;
    while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
    return text;
  };
  const auto short_text = [&](const std::string& text) { return number(text.size(), 1) + text; };
  const auto method = [&](int channel, int class_id, int method_id, const std::string& arguments) {
    return number(1, 1) + number(channel, 2) + number(4 + arguments.size(), 4) + number(class_id, 2) +
           number(method_id, 2) + arguments + '\xce';
  };
  const std::string login = number(0, 1) + "lab" + number(0, 1) + "lab-secret", no_table = number(0, 4);
  const std::string requests[] = {
      "AMQP" + number(0x0901, 4),
      method(0, 10, 11, no_table + short_text("PLAIN") + number(login.size(), 4) + login + short_text("en_US")),
      method(0, 10, 31, number(1, 2) + number(131'072, 4) + number(0, 2)) +
          method(0, 10, 40, short_text(test.host) + number(0, 2)),
      method(1, 20, 10, short_text("")),
      method(1, 60, 20, number(0, 2) + short_text(queue) + short_text("") + number(0, 1) + no_table)};
  Stream stream = Stream::connect({.port = test.broker.port()});
  for (const std::string& request : requests) {
    stream.buffer.clear();
    stream.send(request);
    while (!stream.buffer.ends_with('\xce')) require(stream.receive(), "the broker refused the reader");
  }
  return stream;
}

// Fills the broker as tests/fixtures/make-broker-contents describes, and gives the first node the disk of 0.1.0. The
// nodes' clocks are set back to when that was made.
struct FirstReleaseCluster {
  explicit FirstReleaseCluster(Cluster& test) {
    const std::string archive = std::string(paths.source) + "/tests/fixtures/broker-0.1.0.tar.gz";
    const ProcessResult unpacked = run({.arguments = {"tar", "-xzf", archive, "--no-same-owner", "-C", folder.path()}});
    require(unpacked.exit_code == 0, unpacked.output);
    contents = Json::parse(read_file(folder.path("contents.json")));
    faults.step_wall_clock(std::chrono::seconds(contents.at("made").get<int64_t>() + 60 - std::time(nullptr)));

    test.configure(read_file(folder.path("routes.toml")));
    for (Gateway* node : {&test.one, &test.two}) {
      node->options.environment = faults.environment();
      for (const char* name : {"URL_200", "URL_400", "URL_503"}) node->options.environment[name] = test.target.url();
    }
    std::filesystem::copy(folder.path("data"), test.one.data(), std::filesystem::copy_options::recursive);

    test.broker.manage("PUT", "exchanges/" + test.host + "/safegate", R"({"type": "direct", "durable": true})");
    for (const auto& [key, payloads] : contents.at("queues").items()) {
      const bool is_stream = key == "log" || key == "claims" || key == "cancellations" || key == "progress";
      Json arguments = {{"x-queue-type", is_stream ? "stream" : "quorum"}};
      if (!is_stream) arguments["x-delivery-limit"] = INT32_MAX;
      if (key.starts_with("order.")) arguments["x-single-active-consumer"] = true;
      declare_and_bind(test, "safegate." + key, {key}, arguments);
      for (const Json& payload : payloads) publish_base64(test, key, payload);
    }
  }

  std::string id(const std::string& name) const { return contents.at("ids").at(name); }

  ScratchFolder folder;
  Json contents;
  FaultInjector faults;
};

void expect_first_releases_error_queue(const Gateway& node, const FirstReleaseCluster& old) {
  EXPECT_THAT(api::ids_found(node, "queue=error"),
              testing::UnorderedElementsAre(old.id("error"), old.id("failed-twice"), old.id("half-dismissed")));
  EXPECT_EQ(node.count("error"), 3);
  EXPECT_EQ(node.events(old.id("failed-twice"), "error_queue").size(), 2U);
  EXPECT_THAT(api::copy_states(node, old.id("half-dismissed")),
              ElementsAre(Pair(old.id("half-dismissed") + "-2", "error")));
  for (const char* name : {"deleted", "dismissed", "loser"}) EXPECT_EQ(node.state(old.id(name)), "") << name;
}

TEST_F(Cluster, CarriesOnAllThatTheFirstReleaseLeftAndThenErasesIt) {
  const FirstReleaseCluster old(*this);
  std::optional<Stream> old_node = reader_of(*this, "safegate.work");
  one.start();
  require(eventually([&] { return one.logged("waits until every node of 0.1.0 has stopped"); }), "it did not wait");
  EXPECT_THAT(one.admin("/readyz").body, HasSubstr("until every node of 0.1.0 has stopped"));
  EXPECT_EQ(one.offer({.target = target.url()}).status, 503);
  old_node.reset();
  first.await_ready();

  // The first message after the upgrade goes behind all that waited at its output or had its key.
  one.post("/in/to_ordered", "ordered-4");
  one.post("/in/to_down", "keyed-third", {{"X-SAFE-Order-Key", "line"}});
  EXPECT_EQ(one.post("/in/to_good", "deduplicated", {{"X-SAFE-Dedup-Key", "once"}}), old.id("deduplicated"));
  second.join();
  require(eventually([&] { return one.logged("the queues of 0.1.0 are empty"); }), "the import did not end");
  for (const Gateway* node : {&one, &two}) expect_first_releases_error_queue(*node, old);
  EXPECT_EQ(two.state(old.id("cancelled")), "cancelled");
  for (const char* name : {"keyed-first", "retrying"})
    EXPECT_EQ(two.events(old.id(name), "attempt").size(), 1U) << name;
  EXPECT_EQ(two.count("pending"), 11);

  two.api("/api/components/ordered/start", "POST");
  target.await(4);
  api::act(two, old.id("keyed-first"), "retry-now");
  target.await(7);
  EXPECT_THAT(bodies_at(target), ElementsAre("ordered-1", "ordered-2", "ordered-3", "ordered-4", "keyed-first",
                                             "keyed-second", "keyed-third"));
  two.api("/api/components/stopped/start", "POST");
  for (const char* name : {"retrying", "delayed"}) api::act(two, old.id(name), "retry-now");
  api::act(two, old.id("half-dismissed"), "reprocess");
  two.await_count("pending", 0);
  EXPECT_THAT(bodies_at(target, 7),
              testing::UnorderedElementsAre("fanned-out", "winner", "retrying", "delayed", "half-dismissed"));
  // Only the first node has the first copy of this message, and the part that 0.1.0 sent.
  for (const Gateway* node : {&one, &two}) {
    EXPECT_THAT(
        api::copy_states(*node, old.id("fanned-out")),
        ElementsAre(Pair(old.id("fanned-out") + "-1", "finished"), Pair(old.id("fanned-out") + "-2", "finished")));
  }

  old.faults.step_wall_clock(6min);
  require(eventually([&] { return one.logged("have been erased"); }), "the old queues stay");
  for (const Json& queue : broker.manage("GET", "queues/" + host + "?disable_stats=true"))
    EXPECT_THAT(queue.at("name").get<std::string>(), StartsWith("safegate.v2."));
  for (Gateway* node : {&one, &two}) node->stop();
}

TEST_F(Cluster, ADiskOfTheFirstReleaseThatJoinsLateBringsNothingBack) {
  const FirstReleaseCluster old(*this);
  publish_base64(*this, "work", "bm90IGEgbWVzc2FnZQ==");
  second.join();
  two.await_count("error", 4);
  api::act(two, old.id("error"), "reprocess");
  two.await_state(old.id("error"), "finished");
  old.faults.step_wall_clock(2min);

  first.join();
  for (const Gateway* node : {&one, &two}) {
    EXPECT_EQ(node->count("error"), 3);
    EXPECT_EQ(node->state(old.id("error")), "finished");
    EXPECT_EQ(node->events(old.id("failed-twice"), "error_queue").size(), 2U);
    for (const char* name : {"deleted", "dismissed"}) EXPECT_EQ(node->state(old.id(name)), "") << name;
  }
  EXPECT_EQ(two.state(old.id("deduplicated")), "finished");
  for (Gateway* node : {&one, &two}) node->stop();
}

TEST_F(Cluster, DeliversWhatAPolicyDropsFromAWorkQueueOnce) {
  const FaultInjector faults;
  two.options.environment = faults.environment();
  first.join();
  std::vector<std::string> work_keys;
  for (int i = 0; i < 8; ++i) work_keys.push_back("v2.work." + std::to_string(i));
  declare_and_bind(*this, "batches", work_keys);
  declare_and_bind(*this, "dropped", {"v2.dead"});
  // A node writes to the log until it has found the work queues safe.
  std::string id;
  const auto is_in_a_batch = [&] {
    one.await_state(id = one.submit({.target = target.url(), .body = "dropped"}), "finished");
    return !broker
                .manage("POST", "queues/" + host + "/batches/get",
                        R"({"count": 1, "ackmode": "ack_requeue_true", "encoding": "base64"})")
                .empty();
  };
  require(eventually(is_in_a_batch), "no message went through a work queue");
  const size_t sent = target.count();
  one.stop();

  broker.manage("PUT", "policies/" + host + "/shared", R"({"pattern": "work", "definition": {"message-ttl": 1}})");
  publish_base64(*this, "v2.work.0", take_first_of(*this, "batches").at("payload"));
  take_first_of(*this, "dropped");
  second.join();
  EXPECT_EQ(target.await(sent + 1).back().body, "dropped");
  two.await_state(id, "finished");

  // The next leader goes on where this one ended, also once the log has forgotten the message.
  two.stop();
  faults.step_wall_clock(2min);
  publish_base64(*this, "v2.dead", "Zmlyc3Q=");
  second.join();
  two.await_count("error", 1);

  // The position in a stream that has been made anew is void.
  two.stop();
  broker.manage("DELETE", "queues/" + host + "/safegate.v2.dead");
  second.join();
  publish_base64(*this, "v2.dead", "c2Vjb25k");
  two.await_count("error", 2);
  two.await_count("pending", 0);
  EXPECT_EQ(target.count(), sent + 1);
  two.stop();
}

}  // namespace
}  // namespace safegate::test
