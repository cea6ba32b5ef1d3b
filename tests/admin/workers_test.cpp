#include "admin/workers.h"

#include <gtest/gtest.h>

#include <latch>

namespace safegate::admin {
namespace {

TEST(Workers, RefuseWhenTheQueueIsFullAndOnceStopped) {
  std::latch running(1);
  std::latch released(1);
  std::latch second_ran(1);
  Workers workers(1, 1);
  ASSERT_TRUE(workers.offer([&] {
    running.count_down();
    released.wait();
  }));
  running.wait();
  EXPECT_TRUE(workers.offer([&] { second_ran.count_down(); }));
  EXPECT_FALSE(workers.offer([] {}));
  released.count_down();
  second_ran.wait();
  workers.stop();
  EXPECT_FALSE(workers.offer([] {}));
}

}  // namespace
}  // namespace safegate::admin
