#include "store/data_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/durable_file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "store/bookmark.h"
#include "store/counters.h"
#include "store/external_index.h"
#include "store/format1/migration.h"
#include "store/ownership.h"
#include "store/pauses.h"
#include "store/recovery.h"

namespace safegate::store {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStorePrefix = "store-";

std::string store_name(size_t number) { return fmt::format("{}{}", kStorePrefix, number); }

Status lock_file(const fs::path& path, int kind, const char* if_taken, Descriptor& holder) {
  holder = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (holder && flock(holder.get(), kind | LOCK_NB) == 0) return Ok{};
  return Error{errno == EWOULDBLOCK ? if_taken : errno_text(errno)};
}

size_t count_stores(const fs::path& folder) {
  size_t count = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    const auto number =
        name.starts_with(kStorePrefix) ? parse_unsigned(name.substr(kStorePrefix.size())) : std::nullopt;
    if (number) count = std::max(count, *number + 1);
  }
  return count;
}

// A new folder is lost in a power cut unless the one above it is synced too.
Status make_folder(const fs::path& path, mode_t mode) {
  if (fs::exists(path)) return Ok{};
  if (Status above = make_folder(path.parent_path(), 0777); !above) return above;
  if (mkdir(path.c_str(), mode) != 0 && errno != EEXIST) return Error{errno_text(errno)};
  return sync_folder(path.parent_path());
}

std::string contents_of(const fs::path& file) {
  std::ifstream in(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

Status write_small_file(const fs::path& file, std::string_view text) {
  Status written = write_durably(file, text);
  if (written) take_owner_of_folder(file);
  return written;
}

Status write_format(const fs::path& folder) {
  return write_small_file(folder / "format", fmt::format("{}\n", DataFolder::kFormat));
}

bool can_restore_format(const fs::path& folder) {
  const auto keys = KeyAssignment::parse(contents_of(folder / "keys"));
  return keys && keys->format == DataFolder::kFormat && fs::exists(folder / "format");
}

Result<uint64_t> read_format(const fs::path& folder) {
  if (!fs::exists(folder / "format")) {
    return Error{"it has stores, but its file `format` is missing, as in a backup that did not finish"};
  }
  const uint64_t format = parse_unsigned(trim(contents_of(folder / "format"))).value_or(0);
  if (format > 0 && format <= DataFolder::kFormat) return format;
  const std::string_view advice =
      can_restore_format(folder) ? ". If only this version has used the folder, 'safegate repair' mends that file" : "";
  if (format == 0)
    return Error{fmt::format("its file `format` cannot be read, or does not hold a version number{}", advice)};
  return Error{
      fmt::format("it has format {}, from a newer safegate, and this one reads up to format {}. Nothing was "
                  "changed; use the newer version{}",
                  format, DataFolder::kFormat, advice)};
}

Counters counters_of(const Database& store) {
  return or_exit([&] { return Counters(Transaction(store)); });
}

}  // namespace

Result<std::unique_ptr<DataFolder>> DataFolder::open(const std::string& path, size_t min_stores, const Keyring& keys) {
  return opened_by(path, keys, [&](DataFolder& folder) { return folder.open_stores(min_stores); });
}

Result<std::unique_ptr<DataFolder>> DataFolder::lock_beside_gateway(const std::string& path) {
  return opened_by(path, {}, [](DataFolder& folder) { return folder.lock_for_command(false); });
}

Result<std::unique_ptr<DataFolder>> DataFolder::lock_alone(const std::string& path, const Keyring& keys) {
  return opened_by(path, keys, [](DataFolder& folder) { return folder.lock_for_command(true); });
}

Result<bool> DataFolder::restore_format(const std::string& path) {
  if (!can_restore_format(path) || read_format(path)) return false;
  const auto restored = opened_by(path, {}, [](DataFolder& folder) {
    const Status locked = folder.lock();
    return locked ? write_format(folder.path_) : locked;
  });
  return restored ? Result<bool>(true) : restored.error();
}

Result<std::unique_ptr<DataFolder>> DataFolder::opened_by(const std::string& path, const Keyring& keys,
                                                          const std::function<Status(DataFolder&)>& open) {
  std::unique_ptr<DataFolder> folder(new DataFolder);
  folder->keys_ = keys;
  std::string reason;
  try {
    folder->path_ = (fs::absolute(path) / "").lexically_normal().parent_path();
    const Status opened = open(*folder);
    if (opened) return folder;
    reason = opened.error().message;
  } catch (const fs::filesystem_error& error) {
    reason = error.code().message();
  } catch (const StoreError& error) {
    reason = fmt::format("{}: {}", store_name(folder->databases_.size()), error.what());
  }
  return Error{fmt::format("cannot use the data folder {}: {}", path, reason)};
}

DataFolder::~DataFolder() = default;

StoreLocation DataFolder::location(size_t number) const {
  const fs::path folder = path_ / store_name(number);
  return {static_cast<uint32_t>(number), folder, disk_at(folder), keys_, map_bytes_};
}

Status DataFolder::lock() {
  return lock_file(path_, LOCK_EX, "it is in use by another safegate process; stop that first", directory_);
}

Status DataFolder::read_small_files() {
  const auto format = read_format(path_);
  if (!format) return format.error();
  format_ = *format;
  const std::string text = contents_of(path_ / "keys");
  engine::Placement& placement = key_assignment_.placement;
  if (const auto keys = KeyAssignment::parse(text)) {
    key_assignment_ = *keys;
    is_key_assignment_damaged_ = text != keys->text();
  } else if (format_ == kFormat || !(std::istringstream(text) >> placement.stores >> placement.seed) ||
             placement.stores == 0 || placement.stores > MessageId::kMaxStores) {
    return Error{"its file `keys` is missing or damaged"};
  }
  stores_ = count_stores(path_);
  map_bytes_ = LmdbFile::map_bytes_for(stores_);
  for (size_t number = 0; number < std::max<size_t>(stores_, placement.stores); ++number) {
    const std::string name = store_name(number);
    // A rebuild would quietly start an empty store in place of a lost one.
    if (!fs::exists(path_ / name) || location(number).file_bytes() == 0) {
      return Error{name + " is missing or empty. Put it back, or restore a backup"};
    }
  }
  return Ok{};
}

Status DataFolder::write_key_assignment() {
  key_assignment_.format = kFormat;
  is_key_assignment_damaged_ = false;
  return write_small_file(path_ / "keys", key_assignment_.text());
}

Status DataFolder::check_storage_keys() const {
  for (size_t number = 0; number < stores_ && format_ == kFormat; ++number) {
    for (const Disk::Entry& entry : location(number).disk->list()) {
      const auto name = SegmentName::parse(entry.name);
      if (!name || name->key_id == 0 || keys_.find(name->key_id) != nullptr) continue;
      return Error{keys_.keys.empty()
                       ? "it is encrypted, and storage.key is not set. Nothing was changed"
                       : "it is encrypted with a key that is not in storage.key. Nothing was changed. To change the "
                         "key, list the new one first and keep the old one after it"};
    }
  }
  return Ok{};
}

// The file `format` decides which of a store's two sets of files counts, so the switch is one step.
Status DataFolder::migrate() {
  std::vector<StoreLocation> locations;
  locations.reserve(stores_);
  for (size_t number = 0; number < stores_; ++number) locations.push_back(location(number));
  if (format_ < kFormat) {
    if (Status written = format1::write_beside(locations); !written) return written;
    if (Status written = write_key_assignment(); !written) return written;
    if (Status written = write_format(path_); !written) return written;
    format_ = kFormat;
  }
  for (const StoreLocation& each : locations) format1::remove_files(each.folder);
  return Ok{};
}

// A store gets its name only once it is whole.
Status DataFolder::make_store(size_t number) {
  const fs::path path = path_ / store_name(number), unfinished = path.string() + ".new";
  fs::remove_all(unfinished);
  if (Status made = make_folder(unfinished, 0700); !made) return made;
  create_store({.folder = unfinished, .map_bytes = map_bytes_});
  fs::rename(unfinished, path);
  return Ok{};
}

Status DataFolder::open_stores(size_t min_stores) {
  if (Status made = make_folder(path_, 0700); !made) return made;
  if (Status locked = lock(); !locked) return locked;
  // The file `keys` counts stores only once they exist, and so tells a new folder from one that has lost them.
  const auto earlier = KeyAssignment::parse(contents_of(path_ / "keys"));
  if (count_stores(path_) == 0 && (!earlier || earlier->placement.stores == 0) &&
      (!fs::exists(path_ / "format") || read_format(path_))) {
    key_assignment_.placement = {.stores = 0, .seed = random_number()};
    if (Status written = write_key_assignment(); !written) return written;
    if (Status written = write_format(path_); !written) return written;
  }
  if (Status read = read_small_files(); !read) return read;
  if (Status keys = check_storage_keys(); !keys) return keys;
  if (Status migrated = migrate(); !migrated) return migrated;

  const size_t wanted = std::max(stores_, min_stores);
  map_bytes_ = LmdbFile::map_bytes_for(wanted);
  for (; stores_ < wanted; ++stores_) {
    if (Status made = make_store(stores_); !made) return made;
  }
  // The folder is synced even if every store existed, since the run that named one may have been killed before this.
  if (Status synced = sync_folder(path_); !synced) return synced;
  std::vector<const Database*> opened;
  while (opened.size() < stores_)
    opened.push_back(databases_.emplace_back(recover_database(location(opened.size()))).get());

  const bool spreads_keys = key_assignment_.placement.stores < stores_ || key_assignment_.has_stale_pins(opened);
  if (spreads_keys) or_exit([&] { key_assignment_.spread_over(opened); });
  if (is_key_assignment_damaged_)
    log::error("the data folder's file `keys` was damaged, and is mended; check the disk");
  return spreads_keys || is_key_assignment_damaged_ ? write_key_assignment() : Ok{};
}

Status DataFolder::spread_keys_of_replica() {
  if (!or_exit([this] { return has_bookmark(Transaction(*databases_[kExternalCopyStore])); })) return Ok{};
  std::vector<const Database*> opened;
  for (const auto& database : databases_) opened.push_back(database.get());
  or_exit([&] { key_assignment_.spread_over(opened); });
  return write_key_assignment();
}

Status DataFolder::lock_for_command(bool alone) {
  if (!fs::exists(path_) || count_stores(path_) == 0) {
    return Error{"there is no store in it; give the gateway's --data or --config"};
  }
  if (Status locked = alone ? lock() : Status(Ok{}); !locked) return locked;
  if (Status read = read_small_files(); !read) return read;
  // The gateway has the folder's own lock. This lock keeps `compact` from replacing a file that a backup reads.
  return lock_file(path_ / "format", alone ? LOCK_EX : LOCK_SH,
                   "a backup, verify, repair or compact is reading it; try again when that ends", format_lock_);
}

Instant DataFolder::resumed_time() const {
  const WallTime wall = wall_now();
  ClockReading latest;
  for (const auto& store : databases_) {
    if (const ClockReading saved = counters_of(*store).saved; saved.instant > latest.instant) latest = saved;
  }
  return latest.instant + std::max<Duration>(wall - latest.wall, 0s);
}

std::vector<std::string> DataFolder::stopped_components() const {
  TextMap<Pause> latest;
  const auto consider = [&](std::string_view name, Pause pause) {
    Pause& known = latest[std::string(name)];
    if (pause.changed > known.changed) known = pause;
  };
  for (const auto& store : databases_) {
    const Counters counters = counters_of(*store);
    for (const auto& [name, row] : counters.components()) consider(name, {row.stopped, row.stopped_changed});
    or_exit([&] { scan_pauses(Transaction(*store), consider); });
  }
  std::vector<std::string> names;
  for (const auto& [name, pause] : latest) {
    if (pause.is_paused) names.push_back(name);
  }
  return names;
}

}  // namespace safegate::store
