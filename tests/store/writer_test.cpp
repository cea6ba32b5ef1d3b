#include <map>
#include <random>

#include "store/codec.h"
#include "store/test_store.h"

namespace safegate::store {
namespace {

using engine::CommitResult;
using engine::Mutation;

TEST(Writer, AStepFromAnOlderStateIsAConflict) {
  TestStore store;
  const Copy copy = store.accept(1, 10).front();
  EXPECT_EQ(store.commit(TestStore::ending(copy, CopyState::cancelled)).commit_result, CommitResult::stored);
  EXPECT_EQ(store.commit(TestStore::ending(copy)).commit_result, CommitResult::conflict);
  EXPECT_EQ(store.find(copy)->state(), MessageState::cancelled);
}

TEST(Writer, HurryingACopyThatHasFallenDueMeanwhileIsAConflict) {
  TestStore store;
  Mutation hurry = TestStore::ending(store.accept(1, 10, false).front(), CopyState::pending);
  hurry.stale_from = store.time() + 1s;
  store.pass(1s);
  EXPECT_EQ(store.commit(std::move(hurry)).commit_result, CommitResult::conflict);
}

TEST(Writer, HandsOutACopyOnceOnEitherSideOfACheckpoint) {
  TestStore store;
  const std::vector<Copy> held = store.accept(10, 1);
  size_t parked = store.accept(6000, 1, false).size();
  store.pass(1s);
  parked += store.accept(6000, 1, false).size();
  uint64_t expected = held.size() + 1;
  for (engine::Fetch fetch; !(fetch = store.fetch(5000)).copies.empty();) {
    for (const auto& copy : fetch.copies) ASSERT_EQ(copy->handle.sequence, expected++);
  }
  EXPECT_EQ(expected - 1, held.size() + parked);

  store.finish({held.front()});
  store.reopen();
  EXPECT_EQ(store.fetch(1).copies.front()->id, held[1].id);
  EXPECT_EQ(store.totals().pending, held.size() + parked - 1);
}

TEST(Writer, ATakeLeavesWhatIsNotDueAndSaysWhenItIs) {
  TestStore store;
  Mutation later = store.arrival("later", "a", false);
  later.copy->due += 1min;
  store.commit(std::move(later));
  store.commit(store.arrival("other lane", "b", false));
  const engine::Fetch early = store.fetch(10);
  EXPECT_TRUE(early.copies.empty());
  EXPECT_EQ(early.next, store.time() + 1min);
  store.pass(1min);
  EXPECT_EQ(store.fetch(10).copies.at(0)->content->body, "later");
}

TEST(Writer, AMessageIsHistoryOnlyOnceAllItsCopiesHaveEnded) {
  TestStore store({.history = 0s});
  Mutation fan_out = store.arrival("shared");
  for (int i = 0; i < 2; ++i) fan_out.children.push_back(std::make_unique<Copy>(*fan_out.copy));
  fan_out.copy->state = CopyState::continued;
  const Mutation stored = store.commit(std::move(fan_out));
  store.finish({*stored.children[0]});
  EXPECT_EQ(store.find(*stored.copy)->copies.at(2).content->body, "shared");
  store.finish({*stored.children[1]});
  EXPECT_FALSE(store.find(*stored.copy));
  EXPECT_EQ(store.totals().pending + store.totals().finished, 0U);
}

// Parks lanes of the output `out`, and returns when the first is due.
Instant park(TestStore& store, const std::vector<std::string>& destinations) {
  engine::WriteBatch batch;
  for (const std::string& destination : destinations) batch.parked.push_back({{"out", destination}});
  store.writer().commit(batch);
  return batch.first_parked;
}

TEST(Parking, ErasesALaneThatIsEmptyAndKeepsTheOthers) {
  TestStore store;
  store.commit(store.arrival("stays", "kept", false));
  store.finish({*store.commit(store.arrival("", "emptied")).copy});
  park(store, {"kept", "emptied"});
  for (const Table table : {Table::lanes, Table::lane_names, Table::wakeups}) EXPECT_EQ(store.rows(table), 1U);
  EXPECT_EQ(store.fetch(1, "kept").copies.size(), 1U);
}

TEST(Parking, WakesEachLaneOnceWhenItIsDueAndASenderBesideAnothersCrowd) {
  TestStore store;
  const Instant due = store.time() + 1h;
  std::vector<Mutation> mutations;
  engine::WriteBatch parking;
  for (int i = 0; i <= 1000; ++i) {
    Copy& copy = *mutations.emplace_back(store.arrival("", std::to_string(i), false)).copy;
    copy.due = due + i * 1ms;
    copy.owner.sender = i == 1000 ? "lone" : "crowd";
    parking.parked.push_back({engine::LaneName::of(copy)});
  }
  store.commit(std::move(mutations));
  store.writer().commit(parking);
  EXPECT_EQ(parking.first_parked, due);
  store.reopen();
  EXPECT_TRUE(store.writer().waiting_at_start().empty());

  const auto wake = [&](Instant until) {
    engine::Wakeup wakeup{until, {"out"}};
    store.writer().wake(wakeup);
    return wakeup;
  };
  EXPECT_EQ(wake(due - 1us).next, due);
  engine::Wakeup wakeup = wake(due + 1h);
  const auto is_lone = [](const engine::WaitingLane& lane) { return lane.name.owner.sender == "lone"; };
  EXPECT_EQ(std::ranges::count_if(wakeup.lanes, is_lone), 1);
  size_t woken = wakeup.lanes.size();
  EXPECT_LT(woken, 1000U);
  while (wakeup.next != kNever) woken += (wakeup = wake(due + 1h)).lanes.size();
  EXPECT_EQ(woken, 1001U);
}

TEST(Quota, CountsWhatIsPendingOrInTheErrorQueueOverARestart) {
  TestStore store;
  const auto send = [&](const std::string& sender) {
    Mutation mutation = store.arrival(std::string(4000, 'x'));
    mutation.copy->owner.sender = sender;
    mutation.max_stored = 10'000;
    return store.commit(std::move(mutation));
  };
  const Copy first = *send("shop").copy, second = *send("shop").copy;
  EXPECT_EQ(send("shop").commit_result, engine::CommitResult::over_quota);
  EXPECT_EQ(send("other").commit_result, engine::CommitResult::stored);

  const Copy failed = *store.commit(TestStore::ending(first, CopyState::error, true)).copy;
  store.reopen();
  EXPECT_EQ(send("shop").commit_result, engine::CommitResult::over_quota);
  store.finish({second});
  store.commit(Mutation{.kind = Mutation::Kind::remove, .copy = std::make_unique<Copy>(failed)});
  const engine::SenderTotals totals = store.totals().senders["shop"];
  EXPECT_EQ(totals.stored_bytes + totals.pending + totals.errors, 0U);
  EXPECT_EQ(totals.received, 2U);
  EXPECT_EQ(send("shop").commit_result, engine::CommitResult::stored);
}

TEST(Reclaiming, OneOldMessagePinsNothing) {
  TestStore store({.history_size = kMiB});
  std::vector<Copy> survivors;
  for (int round = 0; round < 60; ++round) {
    std::vector<Copy> copies = store.accept(100, 5000);
    survivors.push_back(copies.back());
    copies.pop_back();
    store.finish(copies);
  }
  for (int i = 0; i < 2; ++i) store.pass(5s);
  EXPECT_LT(store.totals().used_bytes, 5 * kMiB);
  EXPECT_LE(store.totals().history_bytes, kMiB);
  for (const Copy& survivor : survivors) EXPECT_EQ(store.find(survivor)->root().content->body, survivor.content->body);
  store.finish(survivors);
}

TEST(Reclaiming, APackThatACrashLeftHalfInUseKeepsNoDeletedBody) {
  TestStore store({.history = 0s});
  store.finish(store.accept(1, 1));
  // The retries take the states elsewhere, so the pack has only contents, and more than one commit moves.
  std::vector<Copy> copies = store.accept(3000, 10);
  copies.push_back(*store.commit(store.arrival("a body to delete")).copy);
  store.reopen();
  std::vector<Mutation> retries;
  for (const Copy& copy : copies) retries.push_back(TestStore::ending(copy, CopyState::pending));
  const Copy last = *store.commit(std::move(retries)).back().copy;
  store.set_clock_ahead(1h);
  for (int commits = 0; commits < 2; ++commits) store.writer().maintain();
  ASSERT_TRUE(store.writer().has_maintenance_left());

  store.reopen();
  store.finish({last});
  for (int i = 0; i < 3; ++i) store.pass(20min);
  EXPECT_FALSE(test::any_file_has(store.path(), "a body to delete"));
}

TEST(Reclaiming, HistoryGoesInTheOrderInWhichItEndedAndFailuresOutlastSuccesses) {
  TestStore store({.history_size = kMiB});
  const std::vector<Copy> troubled = store.accept(10, 1000);
  const std::vector<Copy> slow = store.accept(10, 1000);
  const std::vector<Copy> quick = store.accept(10, 1000);
  store.finish(troubled, true);
  store.finish(quick);
  store.finish(store.accept(2000, 1000));
  store.finish(slow);
  EXPECT_TRUE(store.find(troubled.front()));
  EXPECT_TRUE(store.find(slow.front()));
  EXPECT_FALSE(store.find(quick.back()));

  store.finish(store.accept(2000, 1000), true);
  const std::vector<Copy> after_outage = store.accept(10, 1000);
  store.finish(after_outage);
  EXPECT_FALSE(store.find(troubled.front()));
  EXPECT_TRUE(store.find(after_outage.front()));
}

TEST(Reclaiming, HistoryAndErrorsGoByAge) {
  TestStore store({.history = 1h, .error_retention = 3h});
  const std::vector<Copy> copies = store.accept(3, 10);
  store.finish({copies[0]});
  store.commit(TestStore::ending(copies[1], CopyState::error));
  store.pass(59min);
  EXPECT_TRUE(store.find(copies[0]));
  store.pass(3min);
  EXPECT_FALSE(store.find(copies[0]));
  EXPECT_TRUE(store.find(copies[1]));
  store.pass(2h);
  EXPECT_FALSE(store.find(copies[1]));
  EXPECT_EQ(store.totals().errors_expired, 1U);
  EXPECT_TRUE(store.find(copies[2]));
}

TEST(Reclaiming, HistoryGivesWayBeforeIntakeIsRefused) {
  TestStore store({.max_size = 8 * kMiB});
  for (int round = 0; round < 20; ++round) store.finish(store.accept(10, 100'000));
  std::vector<Copy> waiting;
  for (std::vector<Copy> more; !(more = store.accept(5, 100'000)).empty();)
    waiting.insert(waiting.end(), more.begin(), more.end());
  EXPECT_EQ(store.totals().finished, 0U);
  EXPECT_GT(waiting.size(), 65U);
  EXPECT_LE(store.totals().used_bytes, 8 * kMiB);
  store.finish(waiting);
  EXPECT_EQ(store.accept(20, 100'000).size(), 20U);
}

TEST(Writer, ASmallMessageDoesNotOvertakeItsSendersLargeOneThatIsRefused) {
  struct : engine::CommitListener {
    void on_commit_result(uint64_t, engine::CommitResult, const MessageId&) override {}
  } sender, other;
  TestStore store({.max_size = 16 * kMiB});
  std::vector<engine::Mutation> mutations;
  for (const size_t size : {17 * kMiB, kKiB, kKiB}) mutations.push_back(store.arrival(std::string(size, 'x')));
  mutations[0].commit_listener = mutations[1].commit_listener = &sender;
  mutations[2].commit_listener = &other;
  mutations = store.commit(std::move(mutations));
  EXPECT_EQ(mutations[1].commit_result, engine::CommitResult::full);
  EXPECT_EQ(mutations[2].commit_result, engine::CommitResult::stored);
}

TEST(Writer, BatchesThatAreCommittedTogetherEachGetTheirOwnResults) {
  TestStore store;
  std::vector<std::unique_ptr<engine::WriteBatch>> batches;
  for (const char* body : {"first", "second"}) {
    batches.emplace_back(std::make_unique<engine::WriteBatch>())->mutations.push_back(store.arrival(body));
  }
  store.writer().commit_together(batches);
  EXPECT_TRUE(batches[0]->written && batches[1]->written);
  EXPECT_EQ(store.find(*batches[0]->mutations.at(0).copy)->root().content->body, "first");
  EXPECT_EQ(store.find(*batches[1]->mutations.at(0).copy)->root().content->body, "second");
}

// The model is a map of the pending copies. Small limits make segments move and go all the time.
TEST(Writer, AgreesWithAModelThroughRandomWorkAndRestarts) {
  std::mt19937 random(7);
  TestStore store({.history_size = 256 * kKiB});
  std::map<uint64_t, std::string> pending;
  std::vector<Copy> held;
  size_t errors = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<Mutation> mutations;
    for (int i = static_cast<int>(random() % 8); i > 0; --i) {
      mutations.push_back(
          store.arrival(std::string(random() % 40'000, static_cast<char>(random())), "a", random() % 2 == 0));
    }
    for (const auto& copy : store.fetch(random() % 8 + 1).copies) {
      ASSERT_EQ(copy->content->body, pending.at(copy->handle.sequence));
      held.push_back(*copy);
    }
    std::shuffle(held.begin(), held.end(), random);
    for (size_t left = random() % (held.size() + 1); left > 0; --left, held.pop_back()) {
      constexpr CopyState kFates[] = {CopyState::pending, CopyState::finished, CopyState::finished, CopyState::error};
      mutations.push_back(TestStore::ending(held.back(), kFates[random() % 4], random() % 2 == 0));
      mutations.back().copy->due = store.time() + 1s * (random() % 30);
    }
    for (const Mutation& mutation : store.commit(std::move(mutations))) {
      ASSERT_EQ(mutation.commit_result, CommitResult::stored);
      pending[mutation.copy->handle.sequence] = mutation.copy->content->body;
      if (mutation.copy->state != CopyState::pending) pending.erase(mutation.copy->handle.sequence);
      if (mutation.copy->state == CopyState::error) ++errors;
      if (mutation.copy->held) held.push_back(*mutation.copy);
    }
    store.pass(1s);
    if (random() % 40 == 0) {
      store.reopen();
      held.clear();
    }
    ASSERT_EQ(store.totals().pending, pending.size());
    ASSERT_EQ(store.totals().error, errors);
  }
  store.pass(1min);
  EXPECT_EQ(store.fetch(100'000).copies.size() + held.size(), pending.size());
}

TEST(Index, GivesItsFreePagesBackToTheDiskAndKeepsTheOthers) {
  const test::ScratchFolder scratch;
  LmdbFile index(scratch.path("index"), LmdbFile::OpenMode::create);
  const auto change_rows = [&](RowChange::Kind kind, uint64_t first, uint64_t end) {
    store::Run run;
    const std::string value(kind == RowChange::Kind::put ? 100'000 : 0, 'x');
    for (uint64_t key = first; key < end; ++key) run.add({Table::slots, kind, {Key(key), value}});
    index.write(run);
  };
  change_rows(RowChange::Kind::put, 0, 300);
  ASSERT_GT(index.file_bytes(), 28 * kMiB);
  change_rows(RowChange::Kind::erase, 1, 300);
  change_rows(RowChange::Kind::put, 300, 301);
  EXPECT_LT(index.file_bytes(), 4 * kMiB);
  index.check();
  EXPECT_EQ(LmdbReader(index).get(Table::slots, Key(0)), std::string(100'000, 'x'));
}

TEST(DataFolder, RefusesToStartWithoutAStoreThatItHad) {
  const test::ScratchFolder scratch;
  ASSERT_TRUE(DataFolder::open(scratch.path("a/b"), 2));
  EXPECT_EQ((*DataFolder::open(scratch.path("a/b/"), 1))->stores(), 2U);
  ASSERT_EQ(std::remove(scratch.path("a/b/store-0/index.mdb").c_str()), 0);
  EXPECT_NE(DataFolder::open(scratch.path("a/b"), 1).error().message.find("store-0 is missing"), std::string::npos);
}

}  // namespace
}  // namespace safegate::store
