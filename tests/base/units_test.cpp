#include "base/units.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace safegate {
namespace {

TEST(Units, ReadsQuantitiesAsPeopleTypeThem) {
  EXPECT_EQ(*parse_duration("250ms"), 250ms);
  EXPECT_EQ(*parse_duration(" 30 S "), 30s);
  EXPECT_EQ(*parse_duration("1.5m"), 90s);
  EXPECT_EQ(*parse_duration("7D"), 168h);
  EXPECT_EQ(*parse_size("512 kib"), 512 * kKiB);
  EXPECT_EQ(*parse_size("2GB"), 2'000'000'000U);
  EXPECT_EQ(*parse_size("100"), 100U);
}

TEST(Units, RefusesWhatIsAmbiguousOrTooLarge) {
  for (const char* text : {"", "30", "s", "-1s", "1h30m", "1e3s", "1..2s", "1,5s", "99999999999999999d"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
  for (const char* text : {"", "1M", "MiB", "-1", "9999999999TiB"}) EXPECT_FALSE(parse_size(text)) << text;
  for (const char* text : {"", "+1", " 1", "1x", "18446744073709551616"}) EXPECT_FALSE(parse_unsigned(text)) << text;
}

TEST(Units, WhatIsFormattedParsesBack) {
  EXPECT_TRUE(rc::check([](uint32_t number) {
    RC_ASSERT(*parse_size(format_size(number)) == number);
    RC_ASSERT(parse_duration(format_duration(Duration(number)))->count() == int64_t{number});
  }));
}

}  // namespace
}  // namespace safegate
