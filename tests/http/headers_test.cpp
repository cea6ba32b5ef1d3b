#include "http/headers.h"

#include <gtest/gtest.h>

namespace safegate::http {
namespace {

TEST(Headers, FindsTheFirstValueOfAWholeName) {
  const std::string block = "X-Long: x: 0\r\nx: a: b\r\nX: second\r\nEmpty: \r\n";
  EXPECT_EQ(find_header(block, "X"), "a: b");
  EXPECT_EQ(find_header(block, "EMPTY"), "");
  EXPECT_EQ(find_header(block, "X-Lon"), std::nullopt);
  EXPECT_EQ(find_header("", "X"), std::nullopt);
}

TEST(Headers, LeavesBehindWhatBelongsToOneHop) {
  const std::string block =
      "Host: h\r\nMine: 1\r\nKept: 1\r\nconnection: close , MINE,,\r\nConnection: also\r\nAlso: 1\r\nTE: trailers\r\n"
      "Content-Length: 0\r\nExpect: 100-continue\r\nkept: 2\r\n";
  const HopHeaders hop(block);
  std::string kept;
  for (const Header& header : Headers(block)) {
    if (!hop.contains(header.name)) append_header(kept, header.name, header.value);
  }
  EXPECT_EQ(kept, "Kept: 1\r\nkept: 2\r\n");
}

TEST(Headers, KnowsWhatWouldBreakALine) {
  EXPECT_TRUE(is_token("X-a_1.!#$%&'*+^`|~"));
  for (const char* name : {"", "a b", "a:", "a\n", "\xc3\xa9", "(a)"}) EXPECT_FALSE(is_token(name)) << name;
  EXPECT_TRUE(is_header_value("a\tb \xff"));
  for (const std::string_view value : {std::string_view("a\rb"), {"a\nb"}, {"\x7f"}, {"\0", 1}})
    EXPECT_FALSE(is_header_value(value));
}

}  // namespace
}  // namespace safegate::http
