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
  // The first message is delivered only now, and is no repeat of the one that has its key.
  store.pass(12s);
  EXPECT_EQ(verdict(Kind::look_up, 1, 0s), Verdict::stored);
  EXPECT_EQ(verdict(Kind::look_up, 5, 12s), Verdict::duplicate);
}

}  // namespace
}  // namespace safegate::store
