#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/result.h"
#include "base/time.h"
#include "engine/placement.h"

namespace safegate::store {

class Environment;

// The data folder, locked against other processes for as long as this lasts.
class Folder {
 public:
  static constexpr uint64_t kFormat = 1;

  // Makes whatever is missing, in an order that a power cut at any point leaves fit to open. Stores are never taken
  // away, so there may be more than were asked for.
  static Result<std::unique_ptr<Folder>> open(const std::string& path, size_t least_stores);
  ~Folder();

  int descriptor() const { return directory_.get(); }
  size_t stores() const { return environments_.size(); }
  const Environment& store(size_t number) const { return *environments_[number]; }

  const engine::Placement& placement() const { return placement_; }

  // Where the timeline goes on from: as far past the last commit as the wall clock has gone since, and never before it.
  Instant resumed_time() const;
  // Paused destinations too, by origin.
  std::vector<std::string> stopped_components() const;

 private:
  Folder() = default;
  Status open_stores(const std::string& path, size_t least_stores);

  Descriptor directory_;
  engine::Placement placement_;
  std::vector<std::unique_ptr<Environment>> environments_;
};

}  // namespace safegate::store
