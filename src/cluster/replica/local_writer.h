#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "cluster/context.h"
#include "engine/store.h"

namespace safegate::store {
class WriteTransaction;
}

namespace safegate::cluster {

// Writes to one of the node's own stores, in the order of the calls. While the disk is full it tries again, so no write
// is dropped. The Replica owns it; call it only on the first shard's thread.
class LocalWriter final : private engine::Store::Listener {
 public:
  struct Write {
    // This runs on the store's committer, and again if the transaction fails. Without it, `done` only keeps its place.
    std::function<void(store::WriteTransaction&)> work;
    // This is called once the write is on disk, and never from within write().
    Done done;
    // The bytes that count against storage.max_size.
    uint64_t room = 0;
    // No later write is begun until `done` has returned. Those that `done` makes with write_next() go first.
    bool is_alone = false;
  };

  // Receives what the store says of its lanes.
  class Observer {
   public:
    virtual void on_lanes(std::vector<engine::WaitingLane> woken, Instant first_parked) = 0;
    virtual void on_fetched(std::unique_ptr<engine::Fetch> fetch) = 0;
    virtual void on_woken(std::unique_ptr<engine::Wakeup> wakeup) = 0;

   protected:
    ~Observer() = default;
  };

  LocalWriter(const LoopContext& context, std::unique_ptr<engine::Store> store)
      : context_(context), store_(std::move(store)) {}

  void observe(Observer& observer) { observer_ = &observer; }
  engine::Store& store() { return *store_; }

  void write(Write write);
  void write_next(Write write);
  // The lane is parked ahead of every write that has not begun.
  void park(engine::WaitingLane lane);
  // Call this in each turn of the loop.
  void poll() { store_->poll(*this, true); }

  bool is_idle() const { return !is_committing_ && waiting_.empty() && parked_.empty(); }
  // Returns null if the disk takes writes, and otherwise a literal that says why it does not.
  const char* trouble() const;

 private:
  void on_committed(std::unique_ptr<engine::WriteBatch> batch) override;
  void on_fetched(std::unique_ptr<engine::Fetch> fetch) override { observer_->on_fetched(std::move(fetch)); }
  void on_woken(std::unique_ptr<engine::Wakeup> wakeup) override { observer_->on_woken(std::move(wakeup)); }
  void on_external_commit(engine::WriteBatch& /*batch*/) override {}
  void withdraw(const engine::LaneName& /*lane*/, const std::function<bool(const Copy&)>& /*is_taken*/) override {}
  void on_recalled() override {}

  void commit_soon();
  void commit();

  const LoopContext& context_;
  Observer* observer_ = nullptr;
  std::deque<Write> waiting_;
  // The committer runs the work of these, which stay where they are until it has answered.
  std::vector<Write> committing_;
  std::vector<engine::WaitingLane> parked_;
  bool is_committing_ = false;
  bool is_failing_ = false;
  // When the commit that is under way counts as hung.
  Instant hangs_at_ = kNever;
  Timer committing_soon_{[this] { commit(); }};
  // It is the last member, so that its committer has ended before the writes go.
  std::unique_ptr<engine::Store> store_;
};

}  // namespace safegate::cluster
