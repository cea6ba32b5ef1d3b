#include "store/local_store.h"

#include <pthread.h>

#include <atomic>
#include <thread>

#include "base/check.h"
#include "base/ring.h"
#include "store/writer.h"

namespace safegate::store {
namespace {

using engine::Batch;
using engine::Take;

constexpr Duration kMaintenancePeriod = 1s;

struct PickedTake {
  std::unique_ptr<Take> take;
  std::vector<Pick> picks;
};

// The seam limits what may be unanswered, and each ring has room for that much.
template <typename T>
void hand_over(Ring<T>& ring, T item) {
  SAFEGATE_CHECK(ring.push(std::move(item)));
  ring.notify();
}

class LocalStore final : public engine::Store {
 public:
  LocalStore(const Environment& environment, Space& space, uint64_t run, Doorbell& shard)
      : environment_(environment),
        space_(space),
        writer_(environment, space, clock_, run),
        waiting_(writer_.waiting()),
        committed_(1, shard),
        taken_(kMaxTakes, shard),
        committer_([this] { run_thread("committer", &LocalStore::run_committer); }),
        reader_([this] { run_thread("reader", &LocalStore::run_reader); }) {
    space_.set_doorbell(environment_.number(), &committer_bell_);
  }

  ~LocalStore() override {
    space_.set_doorbell(environment_.number(), nullptr);
    stopping_ = true;
    committer_bell_.ring();
    reader_bell_.ring();
    committer_.join();
    reader_.join();
  }

  std::vector<engine::WaitingLane> waiting_at_start() override { return std::move(waiting_); }
  void commit(std::unique_ptr<Batch> batch) override { hand_over(batches_, std::move(batch)); }
  void take(std::unique_ptr<Take> take) override { hand_over(takes_, std::move(take)); }

  void poll(Listener& listener) override {
    for (std::unique_ptr<Batch> batch; committed_.pop(batch);) listener.on_committed(std::move(batch));
    for (std::unique_ptr<Take> take; taken_.pop(take);) listener.on_taken(std::move(take));
  }

 private:
  void run_thread(const char* name, void (LocalStore::*body)()) {
    pthread_setname_np(pthread_self(), name);
    or_exit([&] { (this->*body)(); });
  }

  void run_committer() {
    for (Instant maintained; !stopping_;) {
      bool asked = false;
      for (std::unique_ptr<Take> take; takes_.pop(take); asked = true) {
        std::vector<Pick> picks = writer_.pick(*take);
        hand_over(picked_, {std::move(take), std::move(picks)});
      }
      if (std::unique_ptr<Batch> batch; batches_.pop(batch)) {
        writer_.commit(*batch);
        hand_over(committed_, std::move(batch));
        asked = true;
      }
      const bool can_be_spared = !asked && (writer_.has_maintenance_left() || is_asked_to_give_way());
      if (can_be_spared || now() >= maintained + kMaintenancePeriod) {
        maintained = now();
        if (writer_.maintain()) continue;
      }
      if (!asked) committer_bell_.wait(kMaintenancePeriod);
    }
    // This records a step of the wall clock in the last second.
    writer_.maintain();
  }

  bool is_asked_to_give_way() { return space_.retention(environment_.number()).squeezed; }

  void run_reader() {
    while (!stopping_) {
      for (PickedTake picked; picked_.pop(picked);) {
        read_picks(environment_, picked.picks, *picked.take);
        hand_over(taken_, std::move(picked.take));
      }
      reader_bell_.wait(1h);
    }
  }

  const Environment& environment_;
  Space& space_;
  const Clock clock_{};
  Writer writer_;
  std::vector<engine::WaitingLane> waiting_;

  Doorbell committer_bell_;
  Doorbell reader_bell_;
  Ring<std::unique_ptr<Batch>> batches_{1, committer_bell_};
  Ring<std::unique_ptr<Batch>> committed_;
  Ring<std::unique_ptr<Take>> takes_{kMaxTakes, committer_bell_};
  Ring<PickedTake> picked_{kMaxTakes, reader_bell_};
  Ring<std::unique_ptr<Take>> taken_;
  std::atomic<bool> stopping_{false};
  std::thread committer_;
  std::thread reader_;
};

}  // namespace

std::unique_ptr<engine::Store> open_local_store(const Environment& environment, Space& space, uint64_t run,
                                                Doorbell& shard) {
  return or_exit([&] { return std::make_unique<LocalStore>(environment, space, run, shard); });
}

}  // namespace safegate::store
