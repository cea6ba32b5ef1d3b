#pragma once

#include <string>
#include <vector>

#include "cluster/replica/bookmark.h"
#include "cluster/replica/records.h"
#include "store/retention.h"
#include "store/write_transaction.h"

// Gives the log's records their effect on the replica. Only the first store's committer may call.
namespace safegate::cluster {

// A record on its way through the replica.
struct AppliedRecord {
  // What applying it has done. A transaction that fails leaves nothing here for the next.
  struct Effects {
    // These two have an element for each entry. A mutation has a copy only if it is an Accept's, an Insert's or an
    // Advance's that was stored.
    std::vector<EntryResult> results;
    std::vector<engine::Mutation> mutations;
    std::vector<engine::ControlChange> controls;
    // The keys of the documents that have changed.
    std::vector<std::string> documents;
    std::vector<Owner> flows_to_close;
    // The messages from before the node joined that another of its stores may have, and must now erase.
    std::vector<MessageId> superseded;
  };

  Record record;
  // The writer of a record counts what it did, so that the nodes' counts add up.
  bool is_counted = false;
  LogPosition after;
  Effects effects;
};

void apply_record(store::WriteTransaction& write_txn, const store::Retention& retention, AppliedRecord& applied);

// Whether the replica, which has been restored and has caught up, lacks a record that this node had applied before. The
// broker has then lost the end of a generation that has been erased since.
bool lacks_own_write(const store::Transaction& txn, const Bookmark& bookmark, const std::string& node);

// Erases the message if it is one that this store accepted itself, before the node joined.
void erase_original(store::WriteTransaction& write_txn, const MessageId& id);

// Returns the components, destinations and flows that the store has as stopped.
std::vector<std::string> stopped_in(const store::Transaction& txn, const store::Counters& counters);

}  // namespace safegate::cluster
