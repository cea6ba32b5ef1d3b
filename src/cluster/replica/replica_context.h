#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/units.h"
#include "cluster/context.h"
#include "cluster/replica/records.h"
#include "engine/lane_map.h"

namespace safegate::store {
class Database;
class SpaceAllocator;
}  // namespace safegate::store

namespace safegate::cluster {

class Export;

// What a Replica and its parts are given. What it refers to must outlive them.
struct ReplicaContext {
  // Reads the next entries in the background, and calls back on the loop.
  void read_next(const std::shared_ptr<Export>& source, std::function<void(std::vector<Entry>)> done) const;

  LoopContext loop;
  // Runs a task that waits for the disk.
  Post in_background;
  std::string node;
  // A number that is drawn at each start.
  uint64_t run = 0;
  // The data folder's stores, in the order of their numbers. The first is the replica.
  std::vector<const store::Database*> databases;
  store::SpaceAllocator& space;
  // Returns what the data folder has as stopped. It is called on any thread.
  std::function<std::vector<std::string>()> stopped;
  // Tells whether a lane is stopped, or has limits that only the leader can keep.
  std::function<bool(const engine::LaneKey&)> constrains;

  // These four are called on the loop. The first two share the requests that senders' rates have let in.
  std::function<TextMap<uint64_t>()> take_admitted;
  std::function<void(const TextMap<uint64_t>&)> on_admitted_elsewhere;
  // Receives the keys of documents that the log has changed, or none if any may have.
  std::function<void(const std::vector<std::string>&)> on_documents_changed;
  std::function<void(const Owner&)> close_breakers;

  // This is called on the loop when the node no longer leads.
  Done on_deposed = [] {};

  // A generation of the log is sealed at this size, unless its snapshot is larger.
  uint64_t generation_bytes = 64 * kMiB;
};

}  // namespace safegate::cluster
