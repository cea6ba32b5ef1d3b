#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/result.h"
#include "base/time.h"
#include "store/key_assignment.h"
#include "store/location.h"

namespace safegate::store {

// The data folder. It holds the folder's locks until it is destroyed. The Gateway or a command owns it, and any thread
// may call the const methods.
class DataFolder {
 public:
  static constexpr uint64_t kFormat = 2;

  // Opens every store. It makes whatever is missing, migrates an older format and rebuilds a damaged index, in an order
  // that a power cut at any point leaves fit to open. Stores are never taken away, so there may be more than were asked
  // for. If the folder needs a key that is not given, nothing is changed.
  static Result<std::unique_ptr<DataFolder>> open(const std::string& path, size_t min_stores, const Keyring& keys = {});
  // These open no store, and make and change nothing. The first works beside a running gateway, and the second keeps
  // out everything else.
  static Result<std::unique_ptr<DataFolder>> lock_beside_gateway(const std::string& path);
  static Result<std::unique_ptr<DataFolder>> lock_alone(const std::string& path, const Keyring& keys);
  // Restores a damaged file `format` from the file `keys`, and returns whether it has.
  static Result<bool> restore_format(const std::string& path);
  ~DataFolder();

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return directory_.get(); }
  uint64_t format() const { return format_; }
  size_t stores() const { return stores_; }
  StoreLocation location(size_t number) const;

  // Fails, and names the cause, unless the keys open every segment.
  Status check_storage_keys() const;
  // These two need the folder's own lock.
  Status migrate();
  Status write_key_assignment();

  const KeyAssignment& key_assignment() const { return key_assignment_; }
  bool is_key_assignment_damaged() const { return is_key_assignment_damaged_; }

  // The rest is for a folder that came from open().
  // A replica has every key, whichever store the key belongs in. Call this before it is opened as an ordinary store.
  Status spread_keys_of_replica();
  Database& store(size_t number) { return *databases_[number]; }
  const Database& store(size_t number) const { return *databases_[number]; }
  // Where the timeline goes on from: as far past the last commit as the wall clock has gone since, and never before it.
  Instant resumed_time() const;
  // The result includes paused destinations, by origin.
  std::vector<std::string> stopped_components() const;

 private:
  DataFolder() = default;
  static Result<std::unique_ptr<DataFolder>> opened_by(const std::string& path, const Keyring& keys,
                                                       const std::function<Status(DataFolder&)>& open);
  Status lock();
  Status lock_for_command(bool alone);
  Status read_small_files();
  Status open_stores(size_t min_stores);
  Status make_store(size_t number);

  std::filesystem::path path_;
  Keyring keys_;
  Descriptor directory_;
  Descriptor format_lock_;
  uint64_t format_ = kFormat;
  KeyAssignment key_assignment_;
  bool is_key_assignment_damaged_ = false;
  size_t stores_ = 0;
  uint64_t map_bytes_ = 0;  // The size of each index's map.
  std::vector<std::unique_ptr<Database>> databases_;
};

}  // namespace safegate::store
