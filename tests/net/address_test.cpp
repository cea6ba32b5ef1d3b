#include "net/address.h"

#include <gtest/gtest.h>

namespace safegate::net {
namespace {

TEST(Address, ReadsWhatPeopleWriteAndGivesOneSpelling) {
  const std::pair<const char*, const char*> cases[] = {{"127.0.0.1:80", "127.0.0.1:80"},
                                                       {" 0.0.0.0:0 ", "0.0.0.0:0"},
                                                       {"LocalHost:65535", "127.0.0.1:65535"},
                                                       {"[0:0::1]:443", "[::1]:443"},
                                                       {"[::ffff:10.0.0.1]:1", "10.0.0.1:1"}};
  for (const auto& [text, tidy] : cases) {
    const Result<Address> address = Address::parse(text);
    ASSERT_TRUE(address) << text;
    EXPECT_EQ(address->text(), tidy);
    EXPECT_EQ(Address::from(*address->for_socket().get()), *address);
  }
}

TEST(Address, RefusesAnythingElse) {
  for (const char* text : {"", "80", ":80", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1", "::1:80",
                           "[127.0.0.1]:80", "example.com:80", "127.0.0.1 x:80", "[::1:80"}) {
    EXPECT_FALSE(Address::parse(text)) << text;
  }
}

TEST(Address, KnowsLoopback) {
  for (const char* text : {"127.0.0.1", "127.255.0.9", "::1", "::ffff:127.0.0.1"})
    EXPECT_TRUE(Ip::parse(text)->is_loopback());
  for (const char* text : {"0.0.0.0", "::", "128.0.0.1", "7f00::1"}) EXPECT_FALSE(Ip::parse(text)->is_loopback());
}

}  // namespace
}  // namespace safegate::net
