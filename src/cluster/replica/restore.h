#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cluster/replica/bookmark.h"
#include "store/write_transaction.h"

// The writes with which a replica begins and ends the loading of a snapshot. What the node had stays until the end, so
// that it can still be offered to the log if the snapshot turns out to be incomplete. Only a store's committer may
// call. Where there may be much to erase, a function erases a part, and returns whether it is to be called again.
namespace safegate::cluster {

// Sets all that the store has apart from what the log will put there.
Bookmark begin_restore(store::WriteTransaction& write_txn, const LogPosition& position);

// Erases the dedup keys of the present epoch, since some may be from later than the snapshot. It goes on at `from`.
bool erase_dedup_keys(store::WriteTransaction& write_txn, std::string& from);

// Erases the documents and the unfinished messages that the log has not replaced.
struct Sweep {
  // `done` counts the sequences that earlier commits have erased.
  bool run(store::WriteTransaction& write_txn);
  void committed() { done = reached; }

  std::optional<std::vector<uint64_t>> sequences;
  size_t done = 0;
  size_t reached = 0;
};

}  // namespace safegate::cluster
