#include "message/message_parts.h"

#include <gtest/gtest.h>

namespace safegate {
namespace {

TEST(MessageParts, AgreeWithAPassOverAllCopies) {
  Message message;
  for (const char* suffix : {"", "-10", "-1", "-2", "-1-2", "-1-callback", "-1", "-10-1", "-1-1", "-reply", "-11"}) {
    message.copies.push_back({.suffix = suffix, .attempts = static_cast<uint32_t>(message.copies.size())});
  }
  const MessageParts parts(message);
  for (const char* suffix : {"", "-1", "-10", "-1-2", "-2", "-3", "-reply", "-re"}) {
    std::vector<uint32_t> expected, found;
    for (const Copy& copy : message.copies) {
      if (is_within(copy, suffix)) expected.push_back(copy.attempts);
    }
    for (const Copy& copy : parts.within(suffix).copies) found.push_back(copy.attempts);
    EXPECT_EQ(found, expected) << suffix;
  }
}

}  // namespace
}  // namespace safegate
