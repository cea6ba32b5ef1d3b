#include "cluster/import/legacy_importer.h"

#include <algorithm>

#include "base/log.h"
#include "store/space_allocator.h"

namespace safegate::cluster {
namespace {

constexpr Duration kRestWhileOldNodesRun = 100ms, kRestBetweenPasses = 1s;
// The streams are read while the old nodes still run, so that little is left to read when the last has stopped.
constexpr Duration kFollowPeriod = 5s;
// After a broker's failure, a message can be between a wait and `due` for three minutes, and neither counts it.
constexpr Duration kUnusedBeforeErasing = 5min;
// No queue's backlog holds up the other queues for long.
constexpr uint64_t kMessagesPerPass = 16'384;

std::deque<Queue> all_of_lists(std::initializer_list<std::vector<Queue>> lists) {
  std::deque<Queue> queues;
  for (const std::vector<Queue>& list : lists) queues.insert(queues.end(), list.begin(), list.end());
  return queues;
}

}  // namespace

LegacyImporter::LegacyImporter(const ImportContext& context, Done on_change)
    : context_(context), on_change_(std::move(on_change)) {}

const char* LegacyImporter::why_not_ready() const {
  if (allows_messages_) return nullptr;
  return checkpoint_.progress()
             ? "This node waits until every node of 0.1.0 has stopped, and their ordered messages are imported."
             : "This node is looking for the queues of 0.1.0.";
}

void LegacyImporter::tick(bool leads) {
  if (std::exchange(leads_, leads) != leads && is_under_way()) stop();
  transfer_.tick();
  if (loop_.now() >= load_at_) load();
}

void LegacyImporter::stop() {
  ++round_;
  checkpoint_.cancel();
  transfer_.stop();
  is_dormant_ = false;
  load_at_ = {};
  unused_since_.reset();
}

void LegacyImporter::on_documents_changed(const std::vector<std::string>& keys) {
  if (is_dormant_ && std::ranges::count(keys, checkpoint_.key()) > 0) stop();
}

void LegacyImporter::load() {
  load_at_ = kNever;
  checkpoint_.load([this] { on_loaded(); });
}

void LegacyImporter::on_loaded() {
  const std::optional<ImportProgress>& progress = checkpoint_.progress();
  if (!is_under_way() && !has_found_none_) {
    look_for_queues();
  } else if (is_under_way() && leads_) {
    begin_pass();
  } else {
    is_dormant_ = true;
  }
  if (!allows_messages_ && (progress ? progress->stage != Stage::exclusive : has_found_none_)) {
    allows_messages_ = true;
    on_change_();
  }
}

// A node of 0.1.0 that runs after the import has ended declares the queues again. No order is left to keep then.
void LegacyImporter::look_for_queues() {
  loop_.broker.count(legacy_work_queue(), [this, round = round_](std::optional<Broker::Count> count) {
    if (round != round_) return;
    if (count) return set_stage(checkpoint_.progress() ? Stage::concurrent : Stage::exclusive);
    has_found_none_ = true;
    load();
  });
}

void LegacyImporter::set_stage(Stage stage) {
  ImportProgress progress = checkpoint_.progress().value_or(ImportProgress());
  progress.stage = stage;
  if (stage == Stage::ended) progress.positions.clear();
  checkpoint_.commit({}, std::move(progress), [this](bool is_applied) { is_applied ? load() : rest(0s); });
}

// The queues are counted first. If they then have no readers, the streams have all that was written about their copies.
void LegacyImporter::begin_pass() {
  counts_.clear();
  // Each count lengthens the time for which new messages wait.
  const std::vector<Queue> others =
      checkpoint_.progress()->stage == Stage::exclusive ? std::vector{legacy_work_queue()} : legacy_unordered_queues();
  count_queues(all_of_lists({legacy_partitions(), others}), [this](bool has_readers) {
    if (has_readers) return follow_old_nodes();
    count_queues(all_of_lists({legacy_state_streams(), legacy_correction_streams()}), [this](bool /*has_readers*/) {
      transfer_all(stream_sources(), [this] { transfer_all(queue_sources(), [this] { end_pass(); }); });
    });
  });
}

void LegacyImporter::count_queues(std::deque<Queue> queues, OnCounted done) {
  if (queues.empty()) return done(false);
  const Queue queue = std::move(queues.front());
  queues.pop_front();
  loop_.broker.count(queue, [this, queue, round = round_, queues = std::move(queues),
                             done = std::move(done)](std::optional<Broker::Count> count) {
    if (round != round_) return;
    if (count && count->readers > 0 && !queue.is_stream()) return done(true);
    if (count) counts_[queue.key] = count->messages;
    count_queues(queues, done);
  });
}

// A reader may also be this importer's own, which the broker is still closing.
void LegacyImporter::follow_old_nodes() {
  unused_since_.reset();
  if (loop_.now() < follow_at_) return rest(kRestWhileOldNodesRun);
  if (!std::exchange(has_told_of_old_nodes_, true))
    log::info("cluster: the import of the queues of 0.1.0 waits until every node of 0.1.0 has stopped");
  count_queues(all_of_lists({legacy_state_streams(), legacy_correction_streams()}), [this](bool /*has_readers*/) {
    transfer_all(stream_sources(), [this] {
      follow_at_ = loop_.now() + kFollowPeriod;
      load();
    });
  });
}

std::deque<Transfer::Source> LegacyImporter::stream_sources() {
  const auto convert = [this](std::string&& bytes, std::vector<Entry>& entries) -> Status {
    converter_.convert_record(bytes, entries);
    return Ok{};
  };
  const std::string mark = encode_legacy_mark(context_.replica.run, ++last_mark_, loop_.clock.read());
  std::deque<Transfer::Source> sources;
  for (const Queue& stream : legacy_state_streams()) {
    if (counts_.contains(stream.key)) sources.push_back({.queue = stream, .convert = convert, .mark = mark});
  }
  for (const Queue& stream : legacy_correction_streams()) {
    if (counts_.contains(stream.key))
      sources.push_back({.queue = stream, .convert = convert, .mark = mark, .position = &own_positions_[stream.key]});
  }
  return sources;
}

// Only the partitions are emptied while new messages wait, or while storage is full.
std::deque<Transfer::Source> LegacyImporter::queue_sources() {
  std::deque<Transfer::Source> sources;
  const auto add = [&](const std::vector<Queue>& queues, bool are_partitions) {
    const auto convert = [this, are_partitions](std::string&& bytes, std::vector<Entry>& entries) -> Status {
      converter_.convert_message(std::move(bytes), are_partitions, entries);
      return Ok{};
    };
    for (const Queue& queue : queues) {
      if (!has_messages({queue})) continue;
      sources.push_back(
          {.queue = queue, .convert = convert, .messages = std::min(counts_[queue.key], kMessagesPerPass)});
    }
  };
  add(legacy_partitions(), true);
  if (checkpoint_.progress()->stage == Stage::concurrent && !context_.replica.space.full())
    add(legacy_unordered_queues(), false);
  return sources;
}

void LegacyImporter::transfer_all(std::deque<Transfer::Source> sources, Done done) {
  if (sources.empty()) return done();
  Transfer::Source source = std::move(sources.front());
  sources.pop_front();
  transfer_.start(std::move(source), [this, sources = std::move(sources), done = std::move(done)](bool is_complete) {
    is_complete ? transfer_all(sources, done) : rest(kRestBetweenPasses);
  });
}

bool LegacyImporter::has_messages(const std::vector<Queue>& queues) const {
  return std::ranges::any_of(queues, [this](const Queue& queue) {
    const auto count = counts_.find(queue.key);
    return count != counts_.end() && count->second > 0;
  });
}

// Only a count without readers shows that a queue is empty, so a pass that has moved anything is followed by another.
void LegacyImporter::end_pass() {
  const bool is_exclusive = checkpoint_.progress()->stage == Stage::exclusive;
  if (has_messages(legacy_partitions()) || (!is_exclusive && has_messages(legacy_unordered_queues()))) {
    unused_since_.reset();
    follow_at_ = loop_.now() + kFollowPeriod;
    return !is_exclusive && context_.replica.space.full() ? rest(kRestBetweenPasses) : load();
  }
  if (is_exclusive) return set_stage(Stage::concurrent);
  const WallTime now = loop_.clock.read().wall;
  if (!unused_since_) {
    unused_since_ = now;
    log::info("cluster: the queues of 0.1.0 are empty, and will be erased if they stay unused for five minutes");
  }
  if (now < *unused_since_ + kUnusedBeforeErasing) return rest(kRestBetweenPasses);
  std::deque<Queue> queues = all_of_lists(
      {legacy_state_streams(), legacy_correction_streams(), legacy_partitions(), legacy_unordered_queues()});
  std::erase_if(queues,
                [this](const Queue& each) { return !counts_.contains(each.key) || each == legacy_work_queue(); });
  queues.insert(queues.end(), {legacy_probe_queue(), legacy_work_queue()});
  erase_queues(std::move(queues));
}

// A quorum queue cannot be erased on the condition that it is empty. So each is counted once more, along with the
// readers of `work`, in case a node of 0.1.0 has come back.
void LegacyImporter::erase_queues(std::deque<Queue> queues) {
  if (queues.empty()) {
    log::info("cluster: the queues and streams of 0.1.0 are imported, and have been erased");
    converter_.clear();
    own_positions_.clear();
    unused_since_.reset();
    return set_stage(Stage::ended);
  }
  const Queue queue = std::move(queues.front());
  queues.pop_front();
  count_queues({legacy_work_queue(), queue}, [this, queue, queues = std::move(queues)](bool has_readers) {
    if (has_readers || (!queue.is_stream() && queue != legacy_probe_queue() && has_messages({queue}))) return load();
    loop_.broker.erase(queue, [this, queues, round = round_] {
      if (round == round_) erase_queues(queues);
    });
  });
}

}  // namespace safegate::cluster
