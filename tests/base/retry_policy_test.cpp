#include "base/retry_policy.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace safegate {
namespace {

TEST(RetryPolicy, CountsResendsAfterTheFirstAttempt) {
  EXPECT_FALSE(RetryPolicy{.max = 0}.allows_another(1));
  EXPECT_TRUE(RetryPolicy{.max = 3}.allows_another(3));
  EXPECT_FALSE(RetryPolicy{.max = 3}.allows_another(4));
  EXPECT_TRUE(RetryPolicy{.max = RetryPolicy::kForever}.allows_another(UINT32_MAX));
}

TEST(RetryPolicy, AnExponentialWaitDoublesWithAFifthOfJitterUpToItsCap) {
  const RetryPolicy policy{.interval = 1s, .backoff = Backoff::exponential, .max_interval = 1h};
  EXPECT_TRUE(rc::check([&](uint64_t noise) {
    const auto made = *rc::gen::inRange(1U, 12U);
    const Duration plain = 1s * (1 << (made - 1));
    RC_ASSERT(policy.wait_after(made, noise) >= plain && policy.wait_after(made, noise) <= plain + plain / 5);
  }));
  EXPECT_EQ(policy.wait_after(UINT32_MAX, 12345), 1h);
}

}  // namespace
}  // namespace safegate
