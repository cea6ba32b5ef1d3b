#include "cluster/log/replicated_log.h"

#include <algorithm>

#include "base/log.h"

namespace safegate::cluster {
namespace {

constexpr uint16_t kLogWindow = 256;
constexpr Duration kLongestLogSilence = 10s, kLogWatchPeriod = 1s;
// The broker takes an offset for its own notes when it begins a segment.
constexpr uint64_t kLargestOffsetStep = 3;
// A leader keeps fewer generations than this, also while it is erasing some.
constexpr uint64_t kMostUnerasedGenerations = 32;

}  // namespace

ReplicatedLog::ReplicatedLog(const LoopContext& context, uint64_t run, const LogPosition& position, Listener& listener)
    : context_(context),
      run_(run),
      listener_(listener),
      index_(context, run, [this](const LogState& before) { on_index_changed(before); }),
      position_(position) {}

void ReplicatedLog::on_connected() {
  index_.on_connected([this] { on_index_synced(); });
  watch();
}

void ReplicatedLog::on_disconnected() {
  reader_ = 0;
  is_paused_ = false;
  watching_.cancel();
  interrupt();
}

void ReplicatedLog::pause(bool paused) {
  if (!context_.broker.is_connected() || std::exchange(is_paused_, paused) == paused) return;
  last_sign_ = context_.now();
  context_.broker.pause(paused);
}

void ReplicatedLog::interrupt() {
  ++opening_;
  if (reader_ != 0) context_.broker.close(std::exchange(reader_, 0));
  is_synced_ = is_caught_up_ = false;
  posted_.clear();
  listener_.on_interrupted();
}

void ReplicatedLog::restart() {
  interrupt();
  index_.sync([this] { on_index_synced(); });
}

void ReplicatedLog::restore() {
  position_.is_loading = 1;
  if (is_synced_) restart();
}

// The leader may just have erased what this node was about to read, so the index is asked again first.
void ReplicatedLog::give_up_on_epoch(std::string_view why) {
  unusable_ = index_.state();
  why_unusable_ = why;
  restart();
}

void ReplicatedLog::on_index_changed(const LogState& before) {
  const LogState& state = index_.state();
  const bool had_part_in_it =
      before.epoch == begun_epoch_ || (before.epoch == position_.epoch && !position_.is_loading);
  if (state.epoch != before.epoch && before.epoch != 0 && had_part_in_it) former_epochs_.push_back(before);
  if (!is_synced_) return;
  if (state.epoch != position_.epoch) return restart();
  // If this mark comes back ahead of a seal, the broker has lost the seal.
  if (is_caught_up_ && state.newest > before.newest && state.newest > position_.generation) post(Frame::Kind::mark, {});
}

void ReplicatedLog::on_index_synced() {
  const LogState state = index_.state();
  const std::optional<LogState> unusable = std::exchange(unusable_, std::nullopt);
  if (unusable && unusable->epoch == state.epoch && unusable->oldest == state.oldest &&
      unusable->snapshot == state.snapshot) {
    log::error("cluster: {}. The log begins anew, with what each node has on its disk", why_unusable_);
    return begin_epoch();
  }
  if (state.epoch == 0) return begin_epoch();

  is_synced_ = true;
  if (position_.epoch == state.epoch && !position_.is_loading && position_.generation >= state.oldest) {
    if (position_.generation > state.newest) index_.announce({.epoch = state.epoch, .newest = position_.generation});
    return open();
  }
  remember_own_epoch();
  position_ = {.epoch = state.epoch, .generation = state.snapshot, .is_loading = 1};
  listener_.on_restore(position_);
  state.snapshot == 0 ? begin_generation(0, false) : open();
}

// An epoch is a time in seconds, so that one which a broker has lost is not used again. Of several that nodes begin at
// once, the highest stands.
void ReplicatedLog::begin_epoch() {
  const WallTime time = context_.clock.read().wall;
  begun_epoch_ = std::max<uint64_t>(std::max(index_.state().epoch, position_.epoch) + 1, time.time_since_epoch() / 1s);
  // The index never tells of an epoch that a higher one has overtaken.
  former_epochs_.push_back({.epoch = begun_epoch_});
  context_.broker.declare(log_stream(begun_epoch_, 0), [this, time] {
    index_.announce({.epoch = begun_epoch_, .snapshot_time = time, .key_id = context_.codec.key_id()});
    index_.sync([this] { on_index_synced(); });
  });
}

// After a restart only the stored position names an epoch that the index has lost.
void ReplicatedLog::remember_own_epoch() {
  if (position_.epoch == 0 || position_.epoch == index_.state().epoch || position_.is_loading ||
      std::ranges::count(former_epochs_, position_.epoch, &LogState::epoch) > 0) {
    return;
  }
  former_epochs_.push_back({.epoch = position_.epoch,
                            .newest = position_.generation,
                            .erased = position_.generation - std::min(position_.generation, kMostUnerasedGenerations)});
}

void ReplicatedLog::erase_former_epochs() {
  for (const LogState& former : std::exchange(former_epochs_, {})) {
    if (former.epoch >= position_.epoch) continue;
    for (uint64_t generation = former.erased; generation <= former.newest + 1; ++generation) {
      context_.broker.erase(log_stream(former.epoch, generation), [] {});
      context_.broker.erase(snapshot_stream(former.epoch, generation), [] {});
    }
  }
}

Queue ReplicatedLog::stream() const {
  return (position_.is_loading ? snapshot_stream : log_stream)(position_.epoch, position_.generation);
}

void ReplicatedLog::open() {
  if (reader_ != 0) context_.broker.close(std::exchange(reader_, 0));
  context_.broker.count(stream(), [this, opening = ++opening_](std::optional<Broker::Count> count) {
    if (opening != opening_) return;
    if (!count) return give_up_on_epoch("a stream of the log is gone from the broker");
    joiner_ = {};
    last_offset_.reset();
    is_verified_ = position_.next == 0;
    last_confirmed_ = 0;
    reader_ =
        context_.broker.read(stream(), kLogWindow, std::exchange(reads_from_start_, false) ? 0 : position_.resume_from,
                             [this](Broker::Delivery&& delivery) { on_frame(std::move(delivery)); });
    for (const auto& [number, posted] : posted_) publish(number, posted);
    if (!is_caught_up_ && posted_.empty()) post(Frame::Kind::mark, {});
  });
}

// What this node had posted after a seal counts for nothing, and goes into the next generation.
void ReplicatedLog::begin_generation(uint64_t generation, bool is_own_seal) {
  if (position_.is_loading) posted_.clear();
  std::erase_if(posted_, [](const auto& each) { return each.second.kind == Frame::Kind::seal; });
  position_ = {.epoch = position_.epoch, .generation = generation};
  if (is_own_seal) index_.announce({.epoch = position_.epoch, .newest = generation});
  open();
  listener_.on_generation(position_, is_own_seal);
}

bool ReplicatedLog::continues_position(const Broker::Delivery& delivery, uint64_t checksum) {
  const std::optional<uint64_t> last = std::exchange(last_offset_, delivery.offset);
  if (delivery.offset > (last ? *last + kLargestOffsetStep : position_.resume_from)) {
    give_up_on_epoch("a policy's max-age or max-length-bytes has removed a part of the log");
    return false;
  }
  is_verified_ |= delivery.offset + 1 == position_.next && checksum == position_.checksum;
  if (delivery.offset + 1 < position_.next || is_verified_) return true;
  give_up_on_epoch("the broker has lost the end of the log");
  return false;
}

void ReplicatedLog::on_frame(Broker::Delivery&& delivery) {
  context_.broker.acknowledge(reader_, delivery.tag);
  last_sign_ = context_.now();
  const uint64_t checksum = checksum_of_frame(delivery.bytes);
  if (!continues_position(delivery, checksum)) return;
  std::optional<Frame> frame = decode<Frame>(delivery.bytes, {});
  if (frame) frame = joiner_.add(std::move(*frame), delivery.offset);
  const auto own = frame && frame->writer == run_ ? posted_.find(frame->number) : posted_.end();
  const bool was_read_before = delivery.offset < position_.next;
  if (own != posted_.end() && (was_read_before || position_.is_loading || own->second.newest > position_.generation)) {
    return give_up_on_epoch("the broker has lost the end of the log");
  }
  if (was_read_before) return;

  LogPosition after = position_;
  after.next = delivery.offset + 1;
  after.checksum = checksum;
  after.resume_from = std::min(delivery.offset, joiner_.first_unfinished());
  after.bytes += delivery.bytes.size();
  frame ? take(std::move(*frame), after) : void(position_ = after);
}

void ReplicatedLog::take(Frame&& frame, const LogPosition& after) {
  const bool is_own = frame.writer == run_ && posted_.erase(frame.number) > 0;
  // Own frames come in order, so an earlier one is lost.
  if (is_own) posted_.erase(posted_.begin(), posted_.lower_bound(frame.number));
  if (frame.kind == Frame::Kind::seal) return begin_generation(position_.generation + 1, is_own);
  if (frame.kind == Frame::Kind::end && position_.is_loading) return begin_generation(position_.generation, false);

  const LogPosition before = std::exchange(position_, after);
  if (frame.kind == Frame::Kind::record) {
    const Status taken =
        listener_.on_record({frame.writer, is_own ? frame.number : 0, std::move(frame.payload), after});
    if (taken) return;
    position_ = before;
    context_.broker.fail(taken.error().message);
  } else if (is_own && !std::exchange(is_caught_up_, true)) {
    listener_.on_caught_up();
  }
}

uint64_t ReplicatedLog::post(Frame::Kind kind, std::string payload) {
  const Posted& posted = posted_[++last_number_] = {kind, std::move(payload), index_.state().newest};
  if (reader_ != 0) publish(last_number_, posted);
  return last_number_;
}

void ReplicatedLog::publish(uint64_t number, const Posted& posted) {
  publish(stream(), posted.kind, number, posted.payload, [this, number, opening = opening_] {
    if (opening != opening_) return;
    if (posted_.empty() || posted_.begin()->first > last_confirmed_) last_sign_ = context_.now();
    last_confirmed_ = number;
  });
}

void ReplicatedLog::write_snapshot(uint64_t generation, Frame::Kind kind, std::string_view payload, Done done) {
  // The log's own frames may come between the pieces of a record here, but never in the same stream.
  publish(snapshot_stream(position_.epoch, generation), kind, ++last_number_, payload, std::move(done));
}

void ReplicatedLog::publish(const Queue& stream, Frame::Kind kind, uint64_t number, std::string_view payload,
                            Done done) {
  const std::vector<Frame> pieces = split_into_frames(kind, run_, number, payload);
  for (const Frame& piece : pieces) {
    Done own = &piece == &pieces.back() ? std::exchange(done, nullptr) : nullptr;
    context_.broker.publish(stream, encode(piece, {}),
                            [this, key = stream.key, own = std::move(own)](Broker::Confirmation confirmation) {
                              if (confirmation != Broker::Confirmation::taken)
                                return context_.broker.fail("The broker's stream " + key + " did not take a record.");
                              if (own) own();
                            });
  }
}

// A stream that has lost its end sends nothing until it is as long as it was, so it is read from its start next time.
void ReplicatedLog::watch() {
  const Instant now = context_.now();
  context_.timers.set(watching_, now + kLogWatchPeriod);
  const bool is_owed = reader_ != 0 && !posted_.empty() && posted_.begin()->first <= last_confirmed_;
  if (is_paused_ || !(is_owed || index_.is_owed()) ||
      now < std::max(last_sign_, index_.last_sign()) + kLongestLogSilence)
    return;
  reads_from_start_ = !is_verified_;
  context_.broker.fail("The broker does not send what it has confirmed.");
}

}  // namespace safegate::cluster
