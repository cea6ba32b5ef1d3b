#pragma once

#include <memory>

#include "base/event_notifier.h"
#include "engine/store.h"

namespace safegate::store {

class DataFolder;
class SpaceAllocator;

// Opens one of a folder's stores as an engine::Store, which a Shard owns and calls on its own thread. The store has a
// committer thread, and a reader, so that bodies which must come from the disk hold up neither the shard nor a commit.
// They notify `shard` when there is something to poll. Checkpoints and compaction run on threads that come and go.
//
// The arguments must outlive the result. Destroying it waits for the commit that is under way.
std::unique_ptr<engine::Store> open_local_store(DataFolder& folder, uint32_t number, SpaceAllocator& space,
                                                uint64_t run, EventNotifier& shard, bool is_replica = false);

}  // namespace safegate::store
