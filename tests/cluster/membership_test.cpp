#include "cluster/replica/membership.h"

#include <gmock/gmock.h>

namespace safegate::cluster {
namespace {

// A node's Membership, with a clock and a broker that the test moves.
struct Leadership : testing::Test, Clock, Broker {
  static constexpr uint64_t kOwnRun = 1, kOtherRun = 2;

  ClockReading read() const override { return {time, {}}; }

  void start(Observer& /*observer*/) override {}
  bool is_connected() const override { return true; }
  std::optional<std::string_view> trouble() const override { return std::nullopt; }
  void fail(const std::string& reason) override { ADD_FAILURE() << reason; }
  void declare(const Queue& /*queue*/, Done /*done*/) override {}
  void count(const Queue& /*queue*/, std::function<void(std::optional<Count>)> /*done*/) override {}
  void erase(const Queue& /*queue*/, Done /*done*/) override {}
  void publish(const Queue& /*queue*/, std::string_view /*bytes*/,
               std::function<void(Confirmation)> /*done*/) override {}
  bool is_refusing(const Queue& /*queue*/) const override { return false; }
  Reader read(const Queue& /*queue*/, uint16_t /*window*/, uint64_t /*offset*/,
              std::function<void(Delivery&&)> on_delivery) override {
    give_probe = std::move(on_delivery);
    return 1;
  }
  void acknowledge(Reader /*reader*/, uint64_t tag) override { acknowledged.push_back(tag); }
  void cancel(Reader /*reader*/) override {}
  void close(Reader /*reader*/) override { give_probe = nullptr; }
  void pause(bool /*paused*/) override {}
  void flush(Done /*done*/) override {}

  void tick_after(Duration wait) {
    time += wait;
    membership.tick(true);
  }
  void hear_own_heartbeat() { membership.on_heartbeat(kOwnRun, posted); }
  void become_leader(uint64_t tag) {
    give_probe({.tag = tag});
    hear_own_heartbeat();
    ASSERT_TRUE(membership.leads());
  }

  Instant time{1h};
  std::function<void(Delivery&&)> give_probe;
  std::vector<uint64_t> acknowledged;
  Record posted;
  TimerWheel timers{time};
  PacketCodec codec{*this, {}};
  const LoopContext context{*this, timers, nullptr, *this, codec};
  Membership membership{
      context,
      "one",
      kOwnRun,
      {.post = [this](Heartbeat beat) { posted = {.node = "one", .instant = time, .heartbeat = std::move(beat)}; },
       .take_admitted = [] { return TextMap<uint64_t>(); }}};
};

TEST_F(Leadership, EndsAtAnothersClaimAndReturnsOnlyWithAProbe) {
  tick_after(0s);
  become_leader(1);
  membership.on_heartbeat(kOtherRun, {.node = "two", .heartbeat = Heartbeat{.claims_leadership = true}});
  tick_after(1s);
  hear_own_heartbeat();
  EXPECT_FALSE(membership.leads());
  EXPECT_EQ(membership.leader(), "two");

  become_leader(2);
  EXPECT_THAT(acknowledged, testing::ElementsAre(1U));
}

TEST_F(Leadership, IsGivenUpByANodeThatStaysBehindTheLog) {
  tick_after(0s);
  become_leader(7);
  tick_after(6s);
  EXPECT_FALSE(membership.leads());
  EXPECT_TRUE(give_probe != nullptr);
  tick_after(6s);
  EXPECT_TRUE(give_probe == nullptr);

  hear_own_heartbeat();
  tick_after(0s);
  become_leader(1);
  EXPECT_THAT(acknowledged, testing::IsEmpty());
}

}  // namespace
}  // namespace safegate::cluster
