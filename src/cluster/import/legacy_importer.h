#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/import/checkpoint.h"
#include "cluster/import/legacy_converter.h"
#include "cluster/import/transfer.h"

namespace safegate::cluster {

// Puts into the log all that 0.1.0 has left in the broker, and then erases its queues. Any node that finds them writes
// the checkpoint, and the node that the broker has chosen as the leader does the rest, in passes. A pass counts the
// queues, reads the streams to their ends, and empties the queues unless a node of 0.1.0 reads them. The Replica owns
// it; call it only on the first shard's thread.
class LegacyImporter {
 public:
  // `on_change` is called when why_not_ready() may have changed.
  LegacyImporter(const ImportContext& context, Done on_change);

  // Call this about ten times a second while the node is caught up and has joined, and stop() when it no longer is.
  void tick(bool leads);
  void stop();
  // The keys are those of the documents that have changed.
  void on_documents_changed(const std::vector<std::string>& keys);

  // Returns null once no new message can overtake an old one, and until then a literal.
  const char* why_not_ready() const;

 private:
  using Stage = ImportProgress::Stage;
  using OnCounted = std::function<void(bool has_readers)>;

  bool is_under_way() const { return checkpoint_.progress() && checkpoint_.progress()->stage != Stage::ended; }
  void load();
  void on_loaded();
  void look_for_queues();
  void set_stage(Stage stage);
  void rest(Duration period) { load_at_ = loop_.now() + period; }

  void begin_pass();
  void count_queues(std::deque<Queue> queues, OnCounted done);
  void transfer_all(std::deque<Transfer::Source> sources, Done done);
  std::deque<Transfer::Source> stream_sources();
  std::deque<Transfer::Source> queue_sources();
  void follow_old_nodes();
  void end_pass();
  void erase_queues(std::deque<Queue> queues);
  bool has_messages(const std::vector<Queue>& queues) const;

  const ImportContext& context_;
  const LoopContext& loop_ = context_.replica.loop;
  const Done on_change_;
  Checkpoint checkpoint_{context_, "import/0.1.0"};
  Transfer transfer_{loop_, checkpoint_};
  LegacyConverter converter_{loop_.clock};
  // The positions in the streams whose effect is only in the converter.
  std::map<std::string, StreamPosition> own_positions_;
  // The messages in each queue or stream that exists, as of the present pass.
  std::map<std::string, uint64_t> counts_;

  bool leads_ = false;
  bool allows_messages_ = false;
  // The broker has said that it has no queues of 0.1.0.
  bool has_found_none_ = false;
  bool has_told_of_old_nodes_ = false;
  // No import is under way that this node could work on, until the checkpoint changes.
  bool is_dormant_ = false;
  // It is kNever while the node is dormant or at work.
  Instant load_at_;
  Instant follow_at_;
  std::optional<WallTime> unused_since_;
  uint64_t last_mark_ = 0;
  // This rises whenever what is under way is given up.
  uint64_t round_ = 0;
};

}  // namespace safegate::cluster
