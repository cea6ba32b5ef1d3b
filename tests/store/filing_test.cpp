// What a node of a cluster keeps in its own store.
#include "store/test_store.h"

namespace safegate::store {
namespace {

using engine::Verdict;
using Kind = engine::Step::Kind;

engine::Step filing_step(const TestStore& store, Kind kind, uint64_t sequence, Lineage lineage = {},
                         CopyState state = CopyState::finished) {
  engine::Step step = store.arrival("body", "a", false);
  step.kind = kind;
  step.copy->id = {99, MessageId::kClusterStore, sequence};
  step.copy->lineage = lineage;
  step.copy->state = state;
  return step;
}

TEST(Filing, ComesToTheSameWhenAStreamIsReadAgain) {
  TestStore store;
  const Copy mended = *store.commit(filing_step(store, Kind::file, 1, {.version = 1}, CopyState::error)).copy;
  store.commit(filing_step(store, Kind::file, 1, {.version = 3}));
  for (int reading = 0; reading < 2; ++reading) {
    store.commit(filing_step(store, Kind::file, 1, {.version = 1}, CopyState::error));
    store.commit(filing_step(store, Kind::retract, 1, {.version = 1}));
    store.commit(filing_step(store, Kind::file, 2, {.version = 1}, CopyState::error));
    store.commit(filing_step(store, Kind::file, 3, {.key = 5}, CopyState::error));
    store.commit(filing_step(store, Kind::forget, 3));
    store.reopen();
    EXPECT_EQ(store.find(mended)->state(), MessageState::finished);
    EXPECT_EQ(store.totals().error, 1U);
    EXPECT_EQ(store.totals().shared_errors, 1U);
    EXPECT_EQ(store.totals().finished, 1U);
  }
}

TEST(Filing, CountsAMessageOnceAndLeavesNothingOfItsHistory) {
  TestStore store({.history = 1h});
  const Copy root = *store.commit(filing_step(store, Kind::file, 1)).copy;
  store.commit(filing_step(store, Kind::file, 1, {.key = 5}));
  EXPECT_EQ(store.find(root)->copies.size(), 2U);
  EXPECT_EQ(store.totals().finished, 1U);
  store.pass(2h);
  EXPECT_FALSE(store.find(root));
  EXPECT_EQ(store.totals().finished, 0U);
  EXPECT_EQ(store.rows(Table::filed), 0U);
}

TEST(Filing, JudgesAClaimByItsOwnTime) {
  TestStore store;
  const Instant start = store.time();
  const auto verdict = [&](Kind kind, uint64_t sequence, Duration made_after, uint64_t digest = 0) {
    engine::Step step = filing_step(store, kind, sequence);
    step.dedup = {{1, 2}, digest, 10s, start + made_after};
    return store.commit(std::move(step)).verdict;
  };
  EXPECT_EQ(verdict(Kind::look_up, 9, 0s), Verdict::stored);
  EXPECT_EQ(verdict(Kind::claim, 1, 0s), Verdict::stored);
  EXPECT_EQ(verdict(Kind::claim, 2, 9s), Verdict::duplicate);
  EXPECT_EQ(verdict(Kind::claim, 3, 9s, 1), Verdict::mismatch);
  EXPECT_EQ(verdict(Kind::claim, 4, 11s), Verdict::stored);
}

TEST(Filing, DropsADeliveredMessageOnlyForAClaimThatRacedWithItsOwn) {
  const auto is_dropped = [](Duration own_made, Duration holder_made, Duration holder_window, Duration judged) {
    TestStore store;
    engine::Step holder = filing_step(store, Kind::claim, 1), own = filing_step(store, Kind::judge, 2);
    holder.dedup = {{1, 2}, 0, holder_window, store.time() + holder_made};
    own.dedup = {{1, 2}, 0, 10s, store.time() + own_made};
    store.pass(judged);
    store.commit(std::move(holder));
    return store.commit(std::move(own)).verdict != Verdict::stored;
  };
  EXPECT_TRUE(is_dropped(5ms, 0s, 10s, 1s));
  EXPECT_TRUE(is_dropped(0s, 5ms, 10s, 1s));
  // It took the key as the holder's window ended, by a clock that is ahead of this one.
  EXPECT_FALSE(is_dropped(10s + 1ms, 0s, 10s, 9s));
  EXPECT_FALSE(is_dropped(10s - 1ms, 0s, 10s, 9s));
  // It has waited, and the key is a later message's.
  EXPECT_FALSE(is_dropped(0s, 11s, 10s, 12s));
  EXPECT_FALSE(is_dropped(0s, 11s, 10s, 1s));
  EXPECT_FALSE(is_dropped(0s, 11s, 2s, 12s));
}

}  // namespace
}  // namespace safegate::store
