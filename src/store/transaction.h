#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/database.h"

// A Transaction and its Cursors are locals of one thread.
namespace safegate::store {

// Shows a store as of one commit: LMDB's rows, beneath the changes that have not had a checkpoint yet, and the records
// that they point to. Its own changes lie on top, and are lost unless Database::commit() takes them. Keep it short,
// since it keeps freed pages and removed segments from going back to use.
class Transaction {
 public:
  explicit Transaction(const Database& database) : Transaction(database, std::unique_lock(database.mutex_)) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  // Views of keys and values last until the transaction's end.
  std::optional<std::string_view> get(Table table, std::string_view key) const;
  void put(Table table, std::string_view key, std::string_view value) {
    change({table, RowChange::Kind::put, {key, value}});
  }
  // The key must be absent.
  void insert(Table table, std::string_view key, std::string_view value) {
    change({table, RowChange::Kind::insert, {key, value}});
  }
  void erase(Table table, std::string_view key) { change({table, RowChange::Kind::erase, {key, {}}}); }
  bool changed() const { return changes_ != nullptr; }
  Run changes() const;

  // Returns nothing if the record's header is damaged, or if it is not the one that is asked for.
  std::optional<Record> record(Extent extent, uint64_t sequence) const;
  // Asks the disk for all these records at once, where reading them would ask for a little at a time.
  void read_ahead(std::span<const Extent> records) const;
  // Lets record() find what the frame that is being made holds.
  void see_unwritten(const RecordBuffer& records) { unwritten_ = &records; }

  const Segments& segments() const { return *version_->segments; }
  const Database& database() const { return database_; }
  const Keyring& keys() const { return database_.keys(); }
  uint32_t store_number() const { return database_.number(); }
  StoreError damage(const std::string& what) const { return database_.index().damage(what); }

 private:
  friend class Cursor;

  struct OwnChange {
    // Changes that have cancelled each other have no kind, and the row is absent.
    std::optional<RowChange::Kind> kind;
    std::string_view value;
  };
  using OwnTable = std::pmr::map<std::string_view, OwnChange>;
  struct OwnChanges {
    OwnChanges();
    std::string_view keep(std::string_view bytes);

    std::array<std::byte, 8192> first_memory;
    std::pmr::monotonic_buffer_resource memory{first_memory.data(), first_memory.size()};
    std::pmr::vector<OwnTable> tables{&memory};
  };

  Transaction(const Database& database, std::unique_lock<std::mutex> /*held*/)
      : database_(database),
        version_(database.version_),
        lmdb_(database.fixed_reader_ ? database.fixed_reader_ : std::make_shared<LmdbReader>(database.index())) {}
  void change(const RowChange& change);
  const OwnTable* own(Table table) const { return changes_ ? &changes_->tables[static_cast<size_t>(table)] : nullptr; }

  const Database& database_;
  std::shared_ptr<const Database::Version> version_;
  std::shared_ptr<const LmdbReader> lmdb_;
  std::unique_ptr<OwnChanges> changes_;
  const RecordBuffer* unwritten_ = nullptr;
};

// Walks one table. It may miss what its transaction changes after it has been placed.
class Cursor {
 public:
  // The walk ends at the first key without the prefix, even an erased one. Otherwise a look at a range that is empty
  // would pass every row that has been erased beyond it since the last checkpoint.
  Cursor(const Transaction& txn, Table table, std::string_view prefix = {})
      : txn_(txn), table_(table), prefix_(prefix), lmdb_(*txn.lmdb_, table) {}

  std::optional<Row> first() { return at_or_after(prefix_); }
  std::optional<Row> at_or_after(std::string_view key) { return place(key, true); }
  std::optional<Row> before(std::string_view key) { return place(key, false); }
  // next() goes on from first() or at_or_after(), and previous() from before().
  std::optional<Row> next() { return step(); }
  std::optional<Row> previous() { return step(); }

 private:
  // What is left of a run's changes to the table, in the direction of the walk.
  struct RunRest {
    const Run* run;
    size_t begin;
    size_t end;
  };

  std::optional<Row> place(std::string_view key, bool forward);
  std::optional<Row> step();
  RowChange front_of(const RunRest& rest) const { return (*rest.run)[forward_ ? rest.begin : rest.end - 1]; }
  void advance_own();

  const Transaction& txn_;
  const Table table_;
  const std::string prefix_;
  bool forward_ = true;
  // The sources, from the oldest to the newest.
  LmdbCursor lmdb_;
  std::optional<Row> lmdb_row_;
  std::vector<RunRest> runs_;
  std::optional<Transaction::OwnTable::const_iterator> own_;
};

}  // namespace safegate::store
