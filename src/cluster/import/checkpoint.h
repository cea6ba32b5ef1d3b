#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/replica/local_writer.h"
#include "cluster/replica/replica_context.h"

namespace safegate::cluster {

// What the importers are given. What it refers to must outlive them.
struct ImportContext {
  const ReplicaContext& replica;
  LocalWriter& writer;
  // Writes a record even while the node takes no messages. The results are null if it has not come back.
  std::function<void(std::vector<Entry>, std::function<void(const std::vector<EntryResult>*)>)> propose;
};

// How far a stream has been read.
struct StreamPosition {
  uint64_t next = 0;
  // The checksum of the entry before `next` tells the stream from one that has been made anew.
  uint64_t checksum = 0;
};

struct ImportProgress {
  // The numbers are stored, so add new ones at the end.
  enum class Stage : uint8_t {
    exclusive,  // New messages must wait, since they could overtake what is not yet imported.
    concurrent,
    ended,
  };

  Stage stage = Stage::concurrent;
  std::map<std::string, StreamPosition> positions;
};

// Keeps an import's progress in a document, which changes in the same record as what is imported. So the next leader
// goes on where the last one ended. An importer owns it; call it only on the first shard's thread.
class Checkpoint {
 public:
  Checkpoint(const ImportContext& context, std::string key) : context_(context), key_(std::move(key)) {}

  const std::string& key() const { return key_; }
  // Returns the progress as it was last loaded or committed, or nothing if there was no document.
  const std::optional<ImportProgress>& progress() const { return progress_; }

  void load(Done done);
  // Writes the entries to the log, with the progress if there is one. It calls back with false if they may not have
  // been applied, or if another node has changed the document. Load it again then.
  void commit(std::vector<Entry> entries, std::optional<ImportProgress> progress, std::function<void(bool)> done);
  // No callback of an earlier call comes after this.
  void cancel() { ++round_; }

 private:
  const ImportContext& context_;
  const std::string key_;
  std::optional<ImportProgress> progress_;
  uint64_t digest_ = 0;
  uint64_t round_ = 0;
};

}  // namespace safegate::cluster
