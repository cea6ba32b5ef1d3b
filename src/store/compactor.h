#pragma once

#include <cstdint>
#include <future>
#include <optional>
#include <vector>

#include "store/executor.h"
#include "store/retention.h"
#include "store/write_transaction.h"

namespace safegate::store {

// Gives a store's space back, a segment at a time. An unused segment is simply removed. Of one that is sparse, has held
// dead bytes for too long or is under an old key, another thread copies the live records into packs; commits then only
// point the slots at those. The Writer owns it, and only the committer may call.
class Compactor {
 public:
  // The arguments must outlive this.
  Compactor(Database& database, const Executor& executor);
  Compactor(const Compactor&) = delete;
  ~Compactor() { wait(); }

  // Call this late in each transaction. It returns whether it has left work for another.
  bool advance(WriteTransaction& write_txn, const Retention& retention);
  // Call one of these when the transaction has ended. The first may start a compaction.
  void committed(const SegmentUsage& usage, const Retention& retention, Instant now);
  void aborted();

  // Makes committed() look at all segments, which it otherwise does only when they have changed.
  void reconsider() { planned_at_segment_ = 0; }
  bool is_copying() const { return copying_.valid(); }
  // Whether a transaction would find something to do.
  bool has_work() const { return packed_ || has_ended(copying_) || has_closed_segment_; }
  void wait() const;

 private:
  struct Move {
    uint64_t sequence;
    RecordKind kind;
    bool has_body;
    Extent from;
    Extent to;
  };
  struct Packed {
    std::vector<uint32_t> sources;
    Segments packs;
    std::vector<Move> moves;
  };

  // Whether segments fill so slowly that waiting would not give their space back soon.
  bool is_quiet(Instant now) const { return now > open_since_ + 3s; }
  std::vector<uint32_t> choose_sources(const SegmentUsage& usage, const Retention& retention, Instant now);
  // Returns nothing if a source cannot be read whole, unless `drops_unreadable`.
  std::optional<Packed> pack(std::vector<uint32_t> sources, uint64_t pack_bytes, bool drops_unreadable) const;

  bool has_files_of_other_keys() const;
  void collect(Instant now);
  void apply_moves(WriteTransaction& write_txn);
  static void replace_lost_records(WriteTransaction& write_txn, uint32_t source);

  Database& database_;
  const Executor& executor_;
  std::future<TaskResult<std::optional<Packed>>> copying_;
  std::optional<Packed> packed_;
  // How many of the moves have been applied.
  size_t applied_ = 0;
  bool is_finishing_ = false;
  bool has_closed_segment_ = false;
  uint32_t planned_at_segment_ = 0;
  uint32_t open_segment_ = 0;
  Instant open_since_;
  Instant rests_until_;
  bool has_other_keys_;
  // How many compactions in a row have met bytes that the disk could not give.
  int failed_reads_ = 0;
};

}  // namespace safegate::store
