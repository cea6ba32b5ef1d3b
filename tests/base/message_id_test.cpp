#include "base/message_id.h"

#include <gtest/gtest.h>

namespace safegate {
namespace {

TEST(MessageId, ReadsItsOwnTextAndACopys) {
  const MessageId id{0xfedcba9876543210, 4095, 42};
  EXPECT_EQ(id.text(), "safe-fedcba9876543210fff00000000002a");
  EXPECT_EQ(MessageId::parse(id.text()), id);
  EXPECT_EQ(MessageId::parse(id.text() + "-2-callback"), id);
  EXPECT_EQ(MessageId::parse("SAFE-FEDCBA9876543210FFF00000000002A"), id);
  for (const char* wrong :
       {"", "safe-1", "safe-fedcba9876543210fff00000000002a1", "safe-fedcba98765432-0fff00000000002a"}) {
    EXPECT_FALSE(MessageId::parse(wrong)) << wrong;
  }
}

}  // namespace
}  // namespace safegate
