// What is kept and for how long, and what happens when there is no room.
#include <gmock/gmock.h>

#include "support/cluster_mode.h"
#include "support/gateway.h"
#include "support/load_generator.h"
#include "support/loop_disk.h"
#include "support/markers.h"

namespace safegate::test {
namespace {

// Sends 64 KiB messages that are delivered at once, 512 KiB at a time. Returns their ids, oldest first.
std::vector<std::string> pass_mebibytes_through(const Gateway& gateway, const Target& target, int mebibytes) {
  std::vector<std::string> ids;
  for (int round = 0; round < mebibytes * 2; ++round) {
    for (const std::string& id : gateway.submit_many(8, {.target = target.url(), .body = random_bytes(64 << 10)}))
      ids.push_back(id);
    gateway.await_count("pending", 0);
  }
  return ids;
}

// Sends 64 KiB messages that wait for `target`, until one is refused. Returns that answer.
Response fill_until_refused(const Gateway& gateway, const Target& target, AcknowledgedBodies& acknowledged_bodies) {
  for (unsigned i = 0; i < 2000; ++i) {
    const std::string body = random_bytes(64 << 10, i);
    Response response = gateway.offer({.target = target.url(), .retries = 1000, .interval = "2s", .body = body});
    if (response.status != 204) return response;
    acknowledged_bodies[response.id()] = body;
    // A cluster's 204 comes before the node's disk has the message, so a sender could run ahead of the limit.
    const auto has_caught_up = [&] {
      return gateway.count("storage/used_bytes") >= i * long{64 << 10} || gateway.admin("/readyz").status == 503;
    };
    if (in_cluster_mode()) require(eventually(has_caught_up), "the node did not store what it had acknowledged");
  }
  return {.status = 204};
}

void expect_refusing_for_want_of_room(const Gateway& gateway, const Response& refusal) {
  EXPECT_EQ(refusal.status, 503);
  EXPECT_GT(std::atoi(refusal.header("Retry-After").c_str()), 0);
  EXPECT_FALSE(refusal.has("X-SAFE-Correlation-Id"));
  EXPECT_TRUE(eventually([&] { return gateway.exchange({.path = "/readyz"}).status == 503; }));
  EXPECT_TRUE(eventually([&] { return gateway.admin("/readyz").status == 503; }));
  EXPECT_EQ(gateway.exchange({.path = "/healthz"}).status, 200);
}

// A balancer sends nothing to a node that is not ready, so readiness must come back with no traffic.
void expect_intake_resumes_unaided(const Gateway& gateway, const Target& target) {
  ASSERT_TRUE(eventually([&] { return gateway.exchange({.path = "/readyz"}).status == 200; }));
  EXPECT_TRUE(eventually(
      [&] { return gateway.offer({.target = target.url(), .body = random_bytes(64 << 10)}).status == 204; }));
  gateway.await_count("pending", 0);
  EXPECT_EQ(gateway.count("error"), 0);
}

TEST(History, KeepsAFinishedMessageOverARestart) {
  Target target;
  Gateway gateway;
  const std::string id = gateway.submit({.target = target.url()});
  gateway.await_state(id, "finished");
  gateway.crash_and_restart();
  EXPECT_EQ(gateway.state(id), "finished");
  await_markers(gateway, {.target = target.url()});
  EXPECT_EQ(target.count(), 1U);
}

TEST(History, ForgetsByAgeButOnlyFinishedMessages) {
  Target good;
  Target bad(answer(500));
  Gateway gateway({.config = "storage.history = '1s'", .shards = 1});
  const std::string waiting = gateway.submit({.target = bad.url(), .retries = 1, .interval = "1h"});
  const std::string failed = gateway.submit({.target = bad.url()});
  const std::string finished = gateway.submit({.target = good.url()});
  gateway.await_state(finished, "");
  EXPECT_GE(between(good.first().time, now()), 1s);
  EXPECT_EQ(gateway.state(waiting), "pending");
  EXPECT_EQ(gateway.state(failed), "error");
}

TEST(History, AgeCountsFromTheFinish) {
  Target target;
  Gateway gateway({.config = "storage.history = '1s'"});
  target.hold();
  const std::string id = gateway.submit({.target = target.url()});
  // Time is the input: the message gets older than the history before it finishes.
  let_time_pass(1200ms);
  const Time released = now();
  target.release();
  gateway.await_state(id, "");
  EXPECT_GE(between(released, now()), 1s);
}

TEST(History, ZeroKeepsNone) {
  Target target;
  Target receiver;
  Gateway gateway({.config = "storage.history = '0s'"});
  const auto ids = gateway.submit_many(20, {.target = target.url(), .callback = receiver.url()});
  receiver.await(20);
  for (const std::string& id : ids) gateway.await_state(id, "");
}

TEST(History, ForgetsTheOldestBySizeButKeepsThoseThatMetAFailure) {
  Target shaky(in_turn({answer(500), answer(200)}));
  Target target;
  Gateway gateway({.config = "storage.history_size = '4MiB'", .shards = 1});
  const std::string retried = gateway.submit({.target = shaky.url(), .retries = 1});
  gateway.await_state(retried, "finished");

  const auto ids = pass_mebibytes_through(gateway, target, 24);
  gateway.await_state(ids.front(), "");
  gateway.await_state(ids[ids.size() / 2], "");
  EXPECT_EQ(gateway.state(ids.back()), "finished");
  EXPECT_TRUE(eventually([&] { return gateway.count("storage/used_bytes") < 12 << 20; }));
  ASSERT_EQ(gateway.state(retried), "finished");
  EXPECT_EQ(gateway.events(retried, "attempt").size(), 2U);
}

TEST(History, AnOldWaitingMessagePinsNothingAndStaysWhole) {
  Target late(answer(200), {.up = false});
  Target target;
  Gateway gateway({.config = "storage.history = '0s'", .shards = 1});
  const std::string body = random_bytes(100'000);
  gateway.submit({.target = late.url(), .retries = 1000, .interval = "500ms", .body = body});
  for (int round = 1; round <= 64; ++round) {
    gateway.submit_many(8, {.target = target.url(), .body = random_bytes(64 << 10)});
    gateway.await_count("pending", 1);
  }
  EXPECT_TRUE(eventually([&] { return gateway.count("storage/used_bytes") < 12 << 20; }));
  gateway.crash_and_restart();
  late.up();
  EXPECT_TRUE(late.first().body == body);
}

TEST(History, GivesWayBeforeIntakeIsRefused) {
  Target target;
  Gateway gateway({.config = "storage.max_size = '16MiB'", .shards = 1});
  const auto ids = pass_mebibytes_through(gateway, target, 40);
  EXPECT_EQ(gateway.state(ids.front()), "");
  EXPECT_LE(gateway.count("storage/used_bytes"), 16 << 20);
}

TEST(History, TheErrorQueueForgetsOnlyAfterItsRetention) {
  Target target(answer(500));
  Gateway gateway({.config = "storage.error_retention = '1s'"});
  const std::string id = gateway.submit({.target = target.url()});
  gateway.await_state(id, "");
  EXPECT_GE(between(target.first().time, now()), 1s);
  gateway.await_count("error", 0);
}

TEST(Quota, RefusesWith503WhileDeliveryGoesOnAndThenResumes) {
  Target target(answer(200), {.up = false});
  Gateway gateway({.config = "storage.max_size = '16MiB'", .shards = 1});
  AcknowledgedBodies acknowledged_bodies;
  const Response refusal = fill_until_refused(gateway, target, acknowledged_bodies);
  expect_refusing_for_want_of_room(gateway, refusal);
  EXPECT_THAT(refusal.body, testing::HasSubstr("storage.max_size"));
  EXPECT_GT(acknowledged_bodies.size(), 128U);
  EXPECT_LE(acknowledged_bodies.size(), 256U);

  gateway.crash_and_restart();
  target.up();
  gateway.await_count("pending", 0);
  EXPECT_EQ(undelivered(acknowledged_bodies, target), 0U);
  EXPECT_EQ(target.count(), acknowledged_bodies.size());
  expect_intake_resumes_unaided(gateway, target);
}

TEST(Quota, IsForTheWholeProcess) {
  Target target(answer(200), {.up = false});
  Gateway gateway({.config = "storage.max_size = '16MiB'", .shards = 4});
  AcknowledgedBodies acknowledged_bodies;
  EXPECT_EQ(fill_until_refused(gateway, target, acknowledged_bodies).status, 503);
  EXPECT_GT(acknowledged_bodies.size(), 64U);
  EXPECT_LE(acknowledged_bodies.size(), 256U);
}

TEST(FullDisk, FilledByAnotherProgramGives503AndRecoversWhenFreed) {
  if (const std::string why = LoopDisk::obstacle(); !why.empty()) GTEST_SKIP() << missing_prerequisite(why);
  LoopDisk disk(1024);
  Target target(answer(200), {.up = false});
  Gateway gateway({.data = disk.path("data")});
  AcknowledgedBodies acknowledged_bodies;
  LoadGenerator load(gateway.intake(),
                     Submission{.target = target.url(), .retries = 1000, .interval = "500ms"}.request());
  load.await(200);
  disk.fill();
  EXPECT_TRUE(eventually([&] { return load.refused() > 20; }));
  load.finish(acknowledged_bodies);
  expect_refusing_for_want_of_room(gateway, fill_until_refused(gateway, target, acknowledged_bodies));

  disk.free();
  target.up();
  expect_intake_resumes_unaided(gateway, target);
  EXPECT_EQ(undelivered(acknowledged_bodies, target), 0U);
  gateway.stop();
}

TEST(FullDisk, FilledByTheBacklogKeepsRoomToFinishIt) {
  if (const std::string why = LoopDisk::obstacle(); !why.empty()) GTEST_SKIP() << missing_prerequisite(why);
  LoopDisk disk(48);
  Target target(answer(200), {.up = false});
  Gateway gateway({.data = disk.path("data")});
  AcknowledgedBodies acknowledged_bodies;
  expect_refusing_for_want_of_room(gateway, fill_until_refused(gateway, target, acknowledged_bodies));
  EXPECT_GT(acknowledged_bodies.size(), 100U);

  target.up();
  gateway.await_count("pending", 0);
  EXPECT_EQ(undelivered(acknowledged_bodies, target), 0U);
  expect_intake_resumes_unaided(gateway, target);
}

}  // namespace
}  // namespace safegate::test
