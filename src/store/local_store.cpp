#include "store/local_store.h"

#include <pthread.h>

#include <atomic>
#include <thread>

#include "base/check.h"
#include "base/ring.h"
#include "base/thread_pool.h"
#include "store/data_folder.h"
#include "store/recovery.h"
#include "store/writer.h"

namespace safegate::store {
namespace {

using engine::Fetch;
using engine::WriteBatch;

constexpr size_t kMaxBatches = 256, kBatchesPerCommit = 8;
constexpr Duration kMaintenancePeriod = 1s, kIndexCheckPeriod = 24h;

struct PlannedFetch {
  std::unique_ptr<Fetch> fetch;
  std::vector<CopyRef> refs;
};

// engine::Store limits what may be unanswered, and each ring has room for that much.
template <typename T>
void hand_over(Ring<T>& ring, T item) {
  SAFEGATE_CHECK(ring.push(std::move(item)));
  ring.notify();
}

class LocalStore final : public engine::Store {
 public:
  LocalStore(Database& database, Writer::FormerStores former, SpaceAllocator& space, uint64_t run, EventNotifier& shard,
             bool is_replica)
      : database_(database),
        space_(space),
        writer_(
            database, space, clock_, run, [this](std::function<void()> task) { run_behind(std::move(task)); },
            std::move(former)),
        waiting_(start_writer(is_replica)),
        committed_(kMaxBatches, shard),
        fetched_(kMaxFetches, shard),
        woken_(1, shard),
        committer_([this] { run_thread("committer", &LocalStore::run_committer); }),
        reader_([this] { run_thread("reader", &LocalStore::run_reader); }) {
    space_.set_notifier(database_.number(), &committer_notifier_);
  }

  ~LocalStore() override {
    space_.set_notifier(database_.number(), nullptr);
    stopping_ = true;
    committer_notifier_.notify();
    reader_notifier_.notify();
    committer_.join();
    reader_.join();
  }

  std::vector<engine::WaitingLane> waiting_at_start() override { return std::move(waiting_); }
  bool is_on_disk() const override { return true; }
  void wake(std::unique_ptr<engine::Wakeup> wakeup) override { hand_over(wakeups_, std::move(wakeup)); }
  size_t max_batches() const override { return kMaxBatches; }
  void commit(std::unique_ptr<WriteBatch> batch) override { hand_over(batches_, std::move(batch)); }
  void fetch(std::unique_ptr<Fetch> fetch) override { hand_over(fetches_, std::move(fetch)); }

  void poll(Listener& listener, bool takes_batch) override {
    if (takes_batch && (next_answer_ || committed_.pop(next_answer_))) {
      listener.on_committed(std::move(next_answer_));
      if (committed_.pop(next_answer_)) committed_.notify();
    }
    for (std::unique_ptr<Fetch> fetch; fetched_.pop(fetch);) listener.on_fetched(std::move(fetch));
    if (std::unique_ptr<engine::Wakeup> wakeup; woken_.pop(wakeup)) listener.on_woken(std::move(wakeup));
  }

 private:
  std::vector<engine::WaitingLane> start_writer(bool is_replica) {
    if (is_replica) writer_.become_replica();
    return writer_.waiting_at_start();
  }

  void run_thread(const char* name, void (LocalStore::*body)()) {
    pthread_setname_np(pthread_self(), name);
    or_exit([&] { (this->*body)(); });
  }

  void run_behind(std::function<void()> task) {
    const auto run_and_notify = [this, task = std::move(task)] {
      task();
      committer_notifier_.notify();
    };
    if (!background_.submit(run_and_notify)) run_and_notify();
  }

  // Damage that only hides rows would otherwise leave their copies waiting for ever.
  void check_index_if_due() {
    if (now() < index_check_due_) return;
    index_check_due_ = now() + kIndexCheckPeriod;
    run_behind([this] { or_exit([&] { database_.index().check(stopping_); }); });
  }

  void run_committer() {
    background_.set_idle_timeout(10s);
    for (Instant maintained; !stopping_;) {
      bool asked = false;
      for (std::unique_ptr<Fetch> fetch; fetches_.pop(fetch); asked = true) {
        std::vector<CopyRef> refs = writer_.plan_fetch(*fetch);
        hand_over(planned_, {std::move(fetch), std::move(refs)});
      }
      if (std::unique_ptr<engine::Wakeup> wakeup; wakeups_.pop(wakeup)) {
        writer_.wake(*wakeup);
        hand_over(woken_, std::move(wakeup));
      }
      asked |= commit_waiting_batches();
      const bool can_be_spared = !asked && (writer_.has_maintenance_left() || is_asked_to_give_way());
      if (can_be_spared || now() >= maintained + kMaintenancePeriod) {
        maintained = now();
        check_index_if_due();
        if (writer_.maintain()) continue;
      }
      if (asked) continue;
      writer_.keep_up();
      committer_notifier_.wait(kMaintenancePeriod);
    }
    writer_.close();
  }

  // Batches queue up only behind a slow disk, where a sync for each would limit the rate.
  bool commit_waiting_batches() {
    for (std::unique_ptr<WriteBatch> batch; taken_.size() < kBatchesPerCommit && batches_.pop(batch);) {
      taken_.push_back(std::move(batch));
    }
    if (taken_.empty()) return false;
    writer_.commit_together(taken_);
    for (std::unique_ptr<WriteBatch>& batch : taken_) SAFEGATE_CHECK(committed_.push(std::move(batch)));
    committed_.notify();
    taken_.clear();
    return true;
  }

  bool is_asked_to_give_way() { return space_.retention(database_.number()).squeezed; }

  void run_reader() {
    while (!stopping_) {
      for (PlannedFetch planned; planned_.pop(planned);) {
        read_copies(database_, planned.refs, *planned.fetch);
        hand_over(fetched_, std::move(planned.fetch));
      }
      reader_notifier_.wait(1h);
    }
  }

  const Database& database_;
  SpaceAllocator& space_;
  const Clock clock_{};
  EventNotifier committer_notifier_;
  std::atomic<bool> stopping_{false};
  Instant index_check_due_ = is_checked_at_start(database_.index()) ? now() + kIndexCheckPeriod : Instant();
  ThreadPool background_{{.name = "storage"}};
  Writer writer_;
  std::vector<engine::WaitingLane> waiting_;
  std::vector<std::unique_ptr<WriteBatch>> taken_;

  EventNotifier reader_notifier_;
  Ring<std::unique_ptr<WriteBatch>> batches_{kMaxBatches, committer_notifier_};
  Ring<std::unique_ptr<WriteBatch>> committed_;
  std::unique_ptr<WriteBatch> next_answer_;
  Ring<std::unique_ptr<Fetch>> fetches_{kMaxFetches, committer_notifier_};
  Ring<PlannedFetch> planned_{kMaxFetches, reader_notifier_};
  Ring<std::unique_ptr<Fetch>> fetched_;
  Ring<std::unique_ptr<engine::Wakeup>> wakeups_{1, committer_notifier_};
  Ring<std::unique_ptr<engine::Wakeup>> woken_;
  std::thread committer_;
  std::thread reader_;
};

}  // namespace

std::unique_ptr<engine::Store> open_local_store(DataFolder& folder, uint32_t number, SpaceAllocator& space,
                                                uint64_t run, EventNotifier& shard, bool is_replica) {
  Writer::FormerStores former{.until = folder.key_assignment().former_until};
  for (uint32_t each = 0; each < folder.key_assignment().former_stores; ++each) {
    former.stores.push_back(&folder.store(each));
  }
  return or_exit(
      [&] { return std::make_unique<LocalStore>(folder.store(number), former, space, run, shard, is_replica); });
}

}  // namespace safegate::store
