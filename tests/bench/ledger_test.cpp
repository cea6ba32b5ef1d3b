#include "bench/ledger.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "bench/figures.h"

namespace safegate::bench {
namespace {

TEST(Ledger, MissesOnlyWhatWasAcceptedAndNeverEnded) {
  Ledger ledger(false);
  const uint64_t delivered = ledger.issue(), missing = ledger.issue(), given_up = ledger.issue();
  const uint64_t delivered_unacknowledged = ledger.issue();
  ledger.issue();
  for (const uint64_t number : {delivered, missing, given_up}) ledger.accept(number);
  ledger.deliver(delivered);
  ledger.deliver(delivered_unacknowledged);
  ledger.give_up(given_up);

  EXPECT_EQ(ledger.tally().delivered, 2);
  EXPECT_EQ(ledger.tally().unacknowledged(), 2);
  EXPECT_EQ(ledger.tally().given_up, 1);
  EXPECT_EQ(ledger.tally().awaited(), 1);
  EXPECT_EQ(ledger.first_missing(10), std::vector<uint64_t>{missing});
  EXPECT_FALSE(ledger.tally().sound());
}

TEST(Ledger, CountsAnOvertakingButNotARepeat) {
  Ledger ledger(false);
  const uint64_t first = ledger.issue(), second = ledger.issue(), third = ledger.issue(), fourth = ledger.issue();
  for (const uint64_t number : {second, third, fourth}) ledger.must_follow(number, number - 1);
  for (const uint64_t number : {first, second, first}) ledger.deliver(number);
  EXPECT_TRUE(ledger.tally().sound());
  for (const uint64_t number : {fourth, third}) ledger.deliver(number);
  EXPECT_EQ(ledger.tally().overtaken, 1);
  EXPECT_FALSE(ledger.tally().sound());
}

TEST(Ledger, CountsASecondIdForOneMessage) {
  Ledger ledger(false);
  const uint64_t number = ledger.issue();
  for (const char* id : {"a", "a", "b"}) ledger.name(number, id);
  EXPECT_EQ(ledger.tally().stored_twice, 1);
  EXPECT_FALSE(ledger.tally().sound());
}

TEST(Ledger, TakesFactsInAnyOrder) {
  int order[] = {0, 1, 2, 3};
  do {
    Ledger ledger(true);
    const uint64_t number = ledger.issue();
    for (const int fact : order) {
      if (fact == 0) ledger.accept(number);
      if (fact == 1) ledger.deliver(number);
      if (fact == 2) ledger.call_back(number);
      if (fact == 3) ledger.give_up(number);
    }
    EXPECT_TRUE(ledger.tally().sound());
    EXPECT_EQ(ledger.tally().delivered, 1);
    EXPECT_EQ(ledger.tally().given_up, 0);
  } while (std::next_permutation(std::begin(order), std::end(order)));
}

TEST(Ledger, CountsRepeatsWithoutCallingThemFaults) {
  Ledger ledger(true);
  const uint64_t number = ledger.issue();
  ledger.accept(number);
  EXPECT_TRUE(ledger.deliver(number));
  EXPECT_FALSE(ledger.deliver(number));
  EXPECT_FALSE(ledger.deliver(number));
  EXPECT_EQ(ledger.tally().callbacks_missing, 1);
  EXPECT_TRUE(ledger.call_back(number));
  EXPECT_FALSE(ledger.call_back(number));

  EXPECT_EQ(ledger.tally().duplicated, 2);
  EXPECT_EQ(ledger.tally().callbacks_duplicated, 1);
  EXPECT_TRUE(ledger.tally().sound());
}

TEST(Scorecard, RanksALossAboveAMissedGoal) {
  Scorecard card("trial", "small");
  card.at_least("rate", "rate", 0.8, 0.8);
  card.at_most("time", "time", 100, 100);
  EXPECT_EQ(card.report().exit_code, ExitCode::fine);
  card.at_most("memory", "memory", 65, 64);
  EXPECT_EQ(card.report().exit_code, ExitCode::goal_missed);
  EXPECT_NE(card.report().text.find("MISSED"), std::string::npos);
  card.account({.accepted = 1, .missing = 1});
  EXPECT_EQ(card.report().exit_code, ExitCode::loss);
}

TEST(Scorecard, FailsWhenKeysDidNotHold) {
  for (const Tally& tally : {Tally{.overtaken = 1}, Tally{.stored_twice = 1}}) {
    Scorecard card("trial", "small");
    card.account(tally);
    EXPECT_EQ(card.report().exit_code, ExitCode::loss);
    EXPECT_NE(card.report().text.find("Keys did not hold"), std::string::npos);
  }
}

}  // namespace
}  // namespace safegate::bench
