#pragma once

#include <memory>

#include "cluster_simulation/simulated_loop.h"
#include "store/writer.h"

namespace safegate::simulation {

// The real store::Writer behind engine::Store. What the local store's threads would do runs on the loop, after random
// delays. A node's Replica or Scheduler uses it, and what it is given must outlive it.
class ThreadlessStore final : public engine::Store {
 public:
  struct Dependencies {
    SimulationContext& sim;
    SimulatedLoop& loop;
    const Clock& clock;
    store::Database& database;
    store::SpaceAllocator& space;
    uint64_t run;
    bool is_replica;
    Duration slowest;
    // This is called after each transaction.
    Done on_written;
  };

  explicit ThreadlessStore(Dependencies deps)
      : deps_(std::move(deps)),
        writer_(deps_.database, deps_.space, deps_.clock, deps_.run, [](const auto& task) { task(); }) {
    if (deps_.is_replica) writer_.become_replica();
    waiting_ = writer_.waiting_at_start();
    maintain_later();
  }

  std::vector<engine::WaitingLane> waiting_at_start() override { return std::move(waiting_); }
  bool is_on_disk() const override { return true; }

  void wake(std::unique_ptr<engine::Wakeup> wakeup) override {
    later([this, asked = std::make_shared<decltype(wakeup)>(std::move(wakeup))] {
      writer_.wake(**asked);
      woken_ = std::move(*asked);
    });
  }

  void commit(std::unique_ptr<engine::WriteBatch> batch) override {
    later([this, asked = std::make_shared<decltype(batch)>(std::move(batch))] {
      writer_.commit(**asked);
      if (!(*asked)->written) deps_.sim.cover("a commit that the disk refused");
      deps_.on_written();
      later([this, asked] { committed_ = std::move(*asked); });
    });
  }

  void fetch(std::unique_ptr<engine::Fetch> fetch) override {
    later([this, asked = std::make_shared<decltype(fetch)>(std::move(fetch))] {
      later([this, asked, refs = writer_.plan_fetch(**asked)] {
        read_copies(deps_.database, refs, **asked);
        fetched_.push_back(std::move(*asked));
      });
    });
  }

  void poll(Listener& listener, bool takes_batch) override {
    if (takes_batch && committed_) listener.on_committed(std::move(committed_));
    for (auto& fetch : std::exchange(fetched_, {})) listener.on_fetched(std::move(fetch));
    if (woken_) listener.on_woken(std::move(woken_));
  }

 private:
  void later(Done task) { deps_.loop.after(deps_.sim.up_to(deps_.slowest), std::move(task)); }

  void maintain_later() {
    deps_.loop.after(1s, [this] {
      writer_.maintain();
      deps_.on_written();
      maintain_later();
    });
  }

  const Dependencies deps_;
  store::Writer writer_;
  std::vector<engine::WaitingLane> waiting_;
  std::unique_ptr<engine::WriteBatch> committed_;
  std::vector<std::unique_ptr<engine::Fetch>> fetched_;
  std::unique_ptr<engine::Wakeup> woken_;
};

}  // namespace safegate::simulation
