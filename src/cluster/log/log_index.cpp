#include "cluster/log/log_index.h"

#include <algorithm>

namespace safegate::cluster {

// Every entry restates all that its writer knows, so the last few are enough.
struct IndexEntry {
  uint64_t writer = 0;
  // The number is zero unless a sync waits for the entry.
  uint64_t number = 0;
  LogState state;
};

void fields(auto& io, IndexEntry& entry) {
  LogState& state = entry.state;
  io(entry.writer, entry.number, state.epoch, state.newest, state.snapshot, state.oldest, state.erased,
     state.snapshot_bytes, state.snapshot_time, state.key_id);
}

namespace {

constexpr uint16_t kIndexWindow = 1024;

}  // namespace

void LogState::merge(const LogState& other) {
  if (other.epoch > epoch) *this = other;
  if (other.epoch != epoch) return;
  if (std::tie(other.snapshot, other.snapshot_time) > std::tie(snapshot, snapshot_time)) {
    snapshot = other.snapshot;
    snapshot_bytes = other.snapshot_bytes;
    snapshot_time = other.snapshot_time;
    key_id = other.key_id;
  }
  newest = std::max({newest, other.newest, snapshot});
  oldest = std::max(oldest, other.oldest);
  erased = std::max(erased, other.erased);
}

void LogIndex::on_connected(Done synced) {
  synced_ = nullptr;
  context_.broker.declare(index_stream(), [this, synced = std::move(synced)] {
    reader_ = context_.broker.read(index_stream(), kIndexWindow, 0,
                                   [this](Broker::Delivery&& delivery) { on_entry(delivery); });
    sync(synced);
  });
}

void LogIndex::sync(Done synced) {
  synced_ = std::move(synced);
  is_confirmed_ = false;
  publish(state_, ++last_sync_);
}

void LogIndex::announce(const LogState& change) {
  LogState state = state_;
  state.merge(change);
  publish(state, 0);
}

void LogIndex::publish(const LogState& state, uint64_t number) {
  context_.broker.publish(index_stream(), encode(IndexEntry{run_, number, state}, {}),
                          [this, number](Broker::Confirmation confirmation) {
                            if (confirmation != Broker::Confirmation::taken)
                              return context_.broker.fail("The broker's stream v2.index did not take an entry.");
                            is_confirmed_ |= number == last_sync_;
                            last_sign_ = context_.now();
                          });
}

void LogIndex::on_entry(const Broker::Delivery& delivery) {
  context_.broker.acknowledge(reader_, delivery.tag);
  last_sign_ = context_.now();
  const std::optional<IndexEntry> entry = decode<IndexEntry>(delivery.bytes, {});
  if (!entry) return;
  const LogState before = state_;
  state_.merge(entry->state);
  if (state_.epoch != before.epoch) snapshot_times_.clear();
  snapshot_times_[state_.snapshot] = state_.snapshot_time;
  snapshot_times_.erase(snapshot_times_.begin(), snapshot_times_.lower_bound(state_.oldest));
  on_changed_(before);
  if (entry->writer == run_ && entry->number == last_sync_ && synced_) std::exchange(synced_, nullptr)();
}

}  // namespace safegate::cluster
