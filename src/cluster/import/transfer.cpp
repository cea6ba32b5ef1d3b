#include "cluster/import/transfer.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/wire_format.h"

namespace safegate::cluster {
namespace {

constexpr uint16_t kWidestTransferWindow = 1024;
constexpr uint64_t kTransferredBytesPerRecord = 2 * kMiB, kMaxWaitingTransferBytes = 64 * kMiB;
constexpr Duration kLongestTransferSilence = 500ms;
// Entries that have no effect are cheaper to read again than a record is to write.
constexpr uint64_t kMaxUnsavedEntries = 4096;

}  // namespace

void Transfer::start(Source source, std::function<void(bool)> done) {
  source_ = std::move(source);
  done_ = std::move(done);
  position_ = source_.position != nullptr
                  ? *source_.position
                  : checkpoint_.progress().value_or(ImportProgress()).positions[source_.queue.key];
  window_ = kWidestTransferWindow;
  has_reached_end_ = false;
  unsaved_entries_ = 0;
  open();
}

// A stream is read from the last entry that was taken, which shows whether it is still the same.
void Transfer::open() {
  stop();
  is_verified_ = position_.next == 0;
  last_sign_ = context_.now();
  reader_ = context_.broker.read(source_.queue, window_, is_verified_ ? 0 : position_.next - 1,
                                 [this](Broker::Delivery&& delivery) { on_delivery(std::move(delivery)); });
  if (source_.queue.is_stream() && !source_.is_endless) write_mark();
}

void Transfer::stop() {
  if (reader_ != 0 && context_.broker.is_connected()) context_.broker.close(reader_);
  reader_ = 0;
  waiting_.clear();
  waiting_bytes_ = 0;
  is_committing_ = must_reopen_ = false;
  committing_.cancel();
}

void Transfer::end(bool is_complete) {
  stop();
  std::exchange(done_, nullptr)(is_complete);
}

void Transfer::write_mark() {
  last_sign_ = kNever;
  context_.broker.publish(source_.queue, source_.mark, [this, reader = reader_](Broker::Confirmation confirmation) {
    if (reader != reader_) return;
    if (confirmation != Broker::Confirmation::taken) return end(false);
    last_sign_ = context_.now();
  });
}

void Transfer::tick() {
  if (reader_ == 0 || is_committing_ || !waiting_.empty() || context_.now() - kLongestTransferSilence < last_sign_)
    return;
  if (source_.queue.is_stream()) {
    // A stream that is shorter than the position sends only what is written after its reader has begun.
    if (!source_.is_endless || !is_verified_) write_mark();
    return;
  }
  // The answer comes behind any large message that is on its way.
  last_sign_ = kNever;
  context_.broker.count(source_.queue, [this, reader = reader_](std::optional<Broker::Count> /*count*/) {
    if (reader == reader_ && last_sign_ == kNever) end(true);
  });
}

void Transfer::on_delivery(Broker::Delivery&& delivery) {
  last_sign_ = context_.now();
  if (!std::exchange(is_verified_, true) && delivery.offset < position_.next) {
    if (delivery.offset + 1 == position_.next && packet_checksum(delivery.bytes) == position_.checksum)
      return context_.broker.acknowledge(reader_, delivery.tag);
    log::warn("cluster: the stream {} is not as it was, so it is read from its start", source_.queue.key);
    position_ = {};
    return open();
  }
  waiting_bytes_ += delivery.bytes.size();
  waiting_.push_back(std::move(delivery));
  // The broker counts a window in messages, whatever their size.
  if (waiting_bytes_ > kMaxWaitingTransferBytes && window_ > 1) {
    window_ = static_cast<uint16_t>(std::clamp<size_t>(waiting_.size() / 2, 1, window_ / 2));
    if (!is_committing_) return open();
    // The record that is under way must end before the next reader begins.
    context_.broker.close(reader_);
    waiting_.clear();
    must_reopen_ = true;
    return;
  }
  if (!is_committing_ && !committing_.armed()) context_.soon(committing_);
}

void Transfer::commit_next() {
  std::vector<Entry> entries;
  std::vector<uint64_t> tags;
  StreamPosition after = position_;
  for (uint64_t bytes = 0; !waiting_.empty() && bytes < kTransferredBytesPerRecord; waiting_.pop_front()) {
    Broker::Delivery& delivery = waiting_.front();
    bytes += delivery.bytes.size();
    waiting_bytes_ -= delivery.bytes.size();
    tags.push_back(delivery.tag);
    if (source_.queue.is_stream()) after = {delivery.offset + 1, packet_checksum(delivery.bytes)};
    if (source_.queue.is_stream() && delivery.bytes == source_.mark) {
      has_reached_end_ = !source_.is_endless;
    } else if (const Status converted = source_.convert(std::move(delivery.bytes), entries); !converted) {
      log::error("cluster: the messages in {} cannot be imported. {}", source_.queue.key, converted.error().message);
      return end(false);
    }
  }
  unsaved_entries_ += tags.size();
  std::optional<ImportProgress> progress;
  if (source_.queue.is_stream() && source_.position == nullptr &&
      (!entries.empty() || unsaved_entries_ > kMaxUnsavedEntries)) {
    progress = checkpoint_.progress().value_or(ImportProgress());
    progress->positions[source_.queue.key] = after;
    unsaved_entries_ = 0;
  }
  if (entries.empty() && !progress) return on_committed(tags, after);
  is_committing_ = true;
  checkpoint_.commit(std::move(entries), std::move(progress), [this, tags, after, reader = reader_](bool is_applied) {
    if (reader == reader_) is_applied ? on_committed(tags, after) : end(false);
  });
}

void Transfer::on_committed(const std::vector<uint64_t>& tags, const StreamPosition& after) {
  is_committing_ = false;
  last_sign_ = context_.now();
  for (const uint64_t tag : tags) context_.broker.acknowledge(reader_, tag);
  if (source_.queue.is_stream()) {
    position_ = after;
    if (source_.position != nullptr) *source_.position = after;
  } else {
    source_.messages -= std::min<uint64_t>(source_.messages, tags.size());
    has_reached_end_ = source_.messages == 0;
  }
  if (has_reached_end_) return end(true);
  if (must_reopen_) return open();
  if (!waiting_.empty()) context_.soon(committing_);
}

}  // namespace safegate::cluster
