#include "bench/body_generator.h"

#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>

namespace safegate::bench {
namespace {

TEST(BodyGenerator, CarryTheirStamp) {
  std::string body;
  BodyGenerator(SizeMix{}).write({0xfffffffe, 9'000'000'000, 100h}, body);
  EXPECT_EQ(body.size(), 1024);
  const std::optional<MessageStamp> stamp = MessageStamp::read(body);
  ASSERT_TRUE(stamp);
  EXPECT_EQ(stamp->run, 0xfffffffe);
  EXPECT_EQ(stamp->number, 9'000'000'000);
  EXPECT_EQ(stamp->sent, 100h);
}

TEST(BodyGenerator, ShowEveryFlippedBitAndEveryChangeOfLength) {
  const BodyGenerator bodies(*SizeMix::parse("100B"));
  const auto passes = [&](const std::string& body) {
    const std::optional<MessageStamp> stamp = MessageStamp::read(body);
    return stamp && bodies.intact(*stamp, body);
  };
  std::string body;
  bodies.write({1, 2, 3us}, body);
  EXPECT_TRUE(passes(body));
  EXPECT_FALSE(passes(body + "a"));
  for (size_t i = 0; i < body.size(); ++i) {
    EXPECT_FALSE(passes(body.substr(0, i)));
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = body;
      damaged[i] = static_cast<char>(damaged[i] ^ (1 << bit));
      EXPECT_FALSE(passes(damaged)) << "byte " << i << ", bit " << bit;
    }
  }
}

TEST(BodyGenerator, FollowTheWeightsOfAMix) {
  const BodyGenerator bodies(*SizeMix::parse(" 40b : 9, 2 kib"));
  std::map<size_t, int> sizes;
  std::string body;
  for (uint64_t number = 0; number < 10'000; ++number) {
    bodies.write({1, number, {}}, body);
    ++sizes[body.size()];
  }
  EXPECT_EQ(sizes.size(), 2);
  EXPECT_NEAR(sizes[40], 9000, 150);
  EXPECT_NEAR(sizes[2048], 1000, 150);
}

TEST(BodyGenerator, MakeJsonOfTheExactSize) {
  for (const uint64_t size : {128, 1024}) {
    const BodyGenerator bodies({{{size, 1}}}, BodyGenerator::Format::json);
    std::string body;
    bodies.write({1, 2, 3us}, body);
    EXPECT_EQ(body.size(), size);
    EXPECT_LT(nlohmann::json::parse(body).at("note").get<std::string>().size(), 100);
    for (size_t i = 0; i <= body.size(); ++i) {
      std::string copy = body;
      if (i < body.size()) copy[i] ^= 1;
      const std::optional<MessageStamp> stamp = bodies.stamp_of(copy);
      EXPECT_EQ(stamp && bodies.intact(*stamp, copy), i == body.size()) << "byte " << i;
    }
  }
}

TEST(SizeMix, RefusesWhatCannotBeSent) {
  for (const char* text : {"", "39B", "65MiB", "1KiB,", "1KiB:0", "1KiB:x", "large"}) {
    EXPECT_FALSE(SizeMix::parse(text)) << text;
  }
}

}  // namespace
}  // namespace safegate::bench
