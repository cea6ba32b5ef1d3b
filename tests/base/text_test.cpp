#include "base/text.h"

#include <gtest/gtest.h>

#include "base/regex.h"
#include "base/time.h"

namespace safegate {
namespace {

TEST(Text, FindsTheNearestNameWhateverTheCase) {
  constexpr std::string_view kNames[] = {"timeout", "retry", "concurrency"};
  EXPECT_EQ(nearest_name("RETYR", kNames), "retry");
  EXPECT_EQ(nearest_name("concurency", kNames), "concurrency");
  EXPECT_EQ(nearest_name("x", {}), "");
}

TEST(Text, PrintableTextHasNoControlCharacters) { EXPECT_EQ(printable("a\r\n\x1b[é"), "a\\x0d\\x0a\\x1b[é"); }

TEST(Text, FormatsATime) { EXPECT_EQ(format_rfc3339(WallTime(86'400s + 250ms)), "1970-01-02T00:00:00.250Z"); }

TEST(Regex, SearchesWithLookahead) {
  const auto regex = Regex::compile("^(?!204)2");
  EXPECT_TRUE(regex->found_in("200"));
  EXPECT_FALSE(regex->found_in("204"));
  EXPECT_FALSE(regex->found_in({}));
  EXPECT_NE(Regex::compile("2(").error().message.find("parenthesis"), std::string::npos);
}

TEST(Regex, GivesUpOnRunawayBacktracking) {
  EXPECT_FALSE(Regex::compile("^(a+)+$")->found_in(std::string(64, 'a') + "b"));
}

}  // namespace
}  // namespace safegate
