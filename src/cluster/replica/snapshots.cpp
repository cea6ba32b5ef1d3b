#include "cluster/replica/snapshots.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/replica/export.h"
#include "store/external_index.h"
#include "store/space_allocator.h"

namespace safegate::cluster {
namespace {

constexpr Duration kLongestSnapshotPeriod = 10min, kRestAfterAnnouncing = 500ms;
// Older generations let a node that has been away for a moment go on without a snapshot.
constexpr uint64_t kGenerationsKept = 16;

}  // namespace

// A body stays in the broker until the next snapshot, and then for as long as its generation is kept.
Duration Snapshots::period() const {
  return std::min(context_.space.retention(store::kExternalCopyStore).erase_within / 3, kLongestSnapshotPeriod);
}

// A generation grows as large as its snapshot before the next is written, so snapshots at most double the writing.
bool Snapshots::is_due(bool has_entries) const {
  const LogState& state = log_.index().state();
  const LogPosition& position = log_.position();
  return state.snapshot < position.generation || state.key_id != context_.loop.codec.key_id() ||
         position.bytes >= std::max(context_.generation_bytes, state.snapshot_bytes) ||
         (has_entries && context_.loop.clock.read().wall >= state.snapshot_time + period());
}

void Snapshots::tick(bool has_entries) {
  if (is_writing_ || context_.loop.now() < rest_until_) return;
  trim();
  if (!is_due(has_entries)) return;
  is_writing_ = true;
  const LogPosition position = log_.position();
  Broker& broker = context_.loop.broker;
  broker.declare(snapshot_stream(position.epoch, position.generation + 1), [] {});
  broker.declare(log_stream(position.epoch, position.generation + 1), [this, position, round = round_] {
    if (round != round_) return;
    is_writing_ = false;
    // A seal that another node's overtakes never comes back, so only time ends the wait for it.
    rest_until_ = context_.loop.now() + 10 * kRestAfterAnnouncing;
    if (log_.position().generation == position.generation) log_.seal();
  });
}

void Snapshots::on_own_seal(uint64_t generation) {
  if (!log_.is_caught_up()) return;
  ++round_;
  is_writing_ = true;
  is_erasing_ = false;
  write_next(std::make_shared<Export>(context_.databases, Export::Scope::snapshot), generation, 0);
}

void Snapshots::on_interrupted() {
  ++round_;
  is_writing_ = is_erasing_ = false;
}

void Snapshots::write_next(const std::shared_ptr<Export>& source, uint64_t generation, uint64_t bytes) {
  context_.read_next(source, [=, this, round = round_](std::vector<Entry> entries) {
    if (round != round_) return;
    const ClockReading now = context_.loop.clock.read();
    if (entries.empty()) {
      return log_.write_snapshot(generation, Frame::Kind::end, {}, [=, this] {
        if (round != round_) return;
        log::debug("cluster: the snapshot of generation {} has {} bytes", generation, bytes);
        log_.index().announce({.epoch = log_.position().epoch,
                               .snapshot = generation,
                               .snapshot_bytes = bytes,
                               .snapshot_time = now.wall,
                               .key_id = context_.loop.codec.key_id()});
        is_writing_ = false;
        rest_until_ = context_.loop.now() + kRestAfterAnnouncing;
      });
    }
    const std::string payload =
        pack_record(context_.loop.codec,
                    {.time = source->bookmark().log_time, .instant = now.instant, .entries = std::move(entries)});
    log_.write_snapshot(generation, Frame::Kind::record, payload, [=, this, size = payload.size()] {
      if (round == round_) write_next(source, generation, bytes + size);
    });
  });
}

// The index first says that a generation is no longer to be read, so that no node takes its absence for a loss.
void Snapshots::trim() {
  const LogState state = log_.index().state();
  if (is_erasing_) return;
  if (state.erased < state.oldest) {
    is_erasing_ = true;
    context_.loop.broker.erase(snapshot_stream(state.epoch, state.erased), [] {});
    return context_.loop.broker.erase(log_stream(state.epoch, state.erased), [this, state, round = round_] {
      if (round != round_) return;
      is_erasing_ = false;
      log_.index().announce({.epoch = state.epoch, .erased = state.erased + 1});
    });
  }
  const uint64_t kept = std::max<uint64_t>(
      kGenerationsKept * context_.generation_bytes / std::max(context_.generation_bytes, state.snapshot_bytes), 1);
  uint64_t oldest = state.oldest;
  for (const auto& [generation, time] : log_.index().snapshot_times()) {
    if (generation + kept <= state.snapshot || context_.loop.clock.read().wall >= time + period())
      oldest = std::max(oldest, generation);
  }
  if (oldest > state.oldest) log_.index().announce({.epoch = state.epoch, .oldest = oldest});
}

}  // namespace safegate::cluster
