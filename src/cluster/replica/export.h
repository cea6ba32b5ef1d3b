#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "cluster/replica/bookmark.h"
#include "cluster/replica/records.h"

namespace safegate::cluster {

// Returns the roots of the messages that are pending or in the Error Queue, in rising order.
std::vector<uint64_t> unfinished_roots(const store::Transaction& txn);
// Returns the sequences of the documents, each once.
std::vector<uint64_t> document_sequences(const store::Transaction& txn);

// Reads what a node's stores held at one moment as entries of the log: documents, dedup keys, and the messages that are
// pending or failed. It may be made on one thread and called on another, but not on a shard's, since it reads the disk.
class Export {
 public:
  enum class Scope : uint8_t {
    snapshot,  // What is replicated, and the stops.
    offer,     // What the node has from outside the log's present epoch.
  };

  // The stores come in the order of their numbers, and must outlive it.
  Export(std::span<const store::Database* const> stores, Scope scope);

  // Returns the next megabyte or so, or nothing at the end.
  std::vector<Entry> next();
  const Bookmark& bookmark() const { return bookmark_; }

 private:
  enum class Stage : uint8_t { stops, documents, dedup_keys, messages, ended };

  bool wants(uint64_t sequence) const;
  // Each adds at most one entry, and returns false once its stage is over.
  bool add_document();
  bool add_dedup_key();
  bool add_message();
  void begin(Stage stage);
  const store::Transaction& txn() const { return txns_[store_]; }

  const Scope scope_;
  std::deque<store::Transaction> txns_;
  Bookmark bookmark_;
  size_t store_ = 0;
  Stage stage_ = Stage::stops;
  // The documents or the roots that are left, the next one last.
  std::vector<uint64_t> left_;
  std::optional<store::Cursor> keys_;
  std::optional<store::Row> key_;
  std::vector<Entry> entries_;
  uint64_t bytes_ = 0;
};

}  // namespace safegate::cluster
