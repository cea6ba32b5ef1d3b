#include "simulation/simulated_disk.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/check.h"
#include "store/error.h"

namespace safegate::simulation {

using store::kBlockBytes;
using store::kSectorBytes;
using store::StoreError;

class SimulatedDisk::SimulatedFile final : public File {
 public:
  static constexpr size_t kLargest = 2 << 20;

  SimulatedFile(SimulatedDisk& disk, std::shared_ptr<Contents> contents)
      : disk_(disk), contents_(std::move(contents)) {}

  void write(uint64_t offset, std::string_view bytes, size_t zeros) override {
    SAFEGATE_CHECK(offset % kBlockBytes == 0 && (bytes.size() + zeros) % kBlockBytes == 0);
    SAFEGATE_CHECK(offset + bytes.size() + zeros <= kLargest);
    const bool was_alive = !disk_.has_failed_;
    const int fault = disk_.next_fault();
    size_t size = bytes.size() + zeros;
    if (fault != 0) size = was_alive ? disk_.random_() % (size / kSectorBytes + 1) * kSectorBytes : 0;
    std::string& present = contents_->present;
    if (size > 0) {
      present.resize(std::max(present.size(), offset + size));
      const size_t copied = bytes.copy(&present[offset], size);
      std::memset(&present[offset + copied], 0, size - copied);
      note_change(offset, offset + size);
    }
    if (fault != 0) throw StoreError(fault);
  }

  void truncate(uint64_t size) override {
    disk_.meet_fault();
    contents_->present.resize(size);
    note_change(size, kLargest);
  }

  void sync() override {
    disk_.meet_fault();
    Contents& file = *contents_;
    file.synced.resize(file.present.size());
    const size_t from = std::exchange(file.changed_from, SIZE_MAX), to = std::exchange(file.changed_to, 0);
    if (from < file.present.size()) file.present.copy(&file.synced[from], to - from, from);
  }

 private:
  void note_change(size_t from, size_t to) {
    contents_->changed_from = std::min(contents_->changed_from, from);
    contents_->changed_to = std::max(contents_->changed_to, to);
  }

  SimulatedDisk& disk_;
  std::shared_ptr<Contents> contents_;
};

int SimulatedDisk::next_fault() {
  has_failed_ |= calls_until_failure_ > 0 && --calls_until_failure_ == 0;
  return has_failed_ ? EIO : one_in(refuses_one_in_) ? ENOSPC : 0;
}

void SimulatedDisk::meet_fault() {
  if (const int fault = next_fault()) throw StoreError(fault);
}

std::vector<store::Disk::Entry> SimulatedDisk::list() {
  std::vector<Entry> entries;
  entries.reserve(files_.size());
  for (const auto& [name, file] : files_) entries.push_back({name, file->present.size()});
  return entries;
}

std::unique_ptr<store::Disk::File> SimulatedDisk::open(const std::string& name) {
  meet_fault();
  std::shared_ptr<Contents>& file = files_[name];
  if (!file) (file = std::make_shared<Contents>())->present.reserve(SimulatedFile::kLargest);
  return std::make_unique<SimulatedFile>(*this, file);
}

std::shared_ptr<const char> SimulatedDisk::map(const std::string& name, uint64_t /*span*/) {
  const std::shared_ptr<Contents>& file = files_.at(name);
  return {file, file->present.data()};
}

void SimulatedDisk::remove(const std::string& name) {
  if (has_failed_) throw StoreError(EIO);
  files_.erase(name);
}

void SimulatedDisk::sync_names() {
  meet_fault();
  synced_names_ = files_;
}

void SimulatedDisk::lose_unsynced(Contents& file) {
  std::string& present = file.present;
  const size_t size = one_in(2) ? present.size()
                      : one_in(2)
                          ? file.synced.size()
                          : std::max(file.synced.size(), random_() % (present.size() / kBlockBytes + 1) * kBlockBytes);
  const unsigned loses_one_in = std::array{1U, 2U, 8U, 64U}[random_() % 4];
  const size_t written = present.size();
  present.resize(size);
  file.synced.resize(size);
  for (size_t at = 0; at < size; at += kSectorBytes) {
    if (at >= written || one_in(loses_one_in)) file.synced.copy(&present[at], kSectorBytes, at);
  }
  file.synced = present;
}

void SimulatedDisk::restart(bool cuts_power) {
  has_failed_ = false;
  calls_until_failure_ = 0;
  refuses_one_in_ = 0;
  if (!cuts_power) return;
  std::erase_if(files_, [&](const auto& file) { return !synced_names_.contains(file.first) && one_in(2); });
  for (const auto& file : synced_names_) {
    if (!files_.contains(file.first) && one_in(2)) files_.insert(file);
  }
  synced_names_ = files_;
  for (const auto& [name, file] : files_) {
    if (file->present != file->synced) lose_unsynced(*file);
  }
}

bool SimulatedDisk::flip_bit() {
  if (files_.empty()) return false;
  // The newest file is where torn and damaged frames must be told apart, and most of a file may be zeros.
  Contents& file =
      *(one_in(2) ? std::prev(files_.end()) : std::next(files_.begin(), random_() % files_.size()))->second;
  if (file.present.empty()) return false;
  size_t at = random_() % file.present.size();
  if (const size_t filled = file.present.find_last_not_of('\0', at); filled != std::string::npos && !one_in(4)) {
    at = filled < at && one_in(2) ? filled - random_() % std::min<size_t>(filled + 1, 4000) : filled;
  }
  if (one_in(4)) at = at / kBlockBytes * kBlockBytes + random_() % 80;
  const auto byte = static_cast<unsigned char>(file.present[at]);
  const auto bit = static_cast<char>(std::has_single_bit(byte) ? byte : 1U << random_() % 8);
  file.present[at] ^= bit;
  if (at < file.synced.size()) file.synced[at] ^= bit;
  return true;
}

bool SimulatedDisk::holds(std::string_view text) const {
  return std::ranges::any_of(files_,
                             [&](const auto& file) { return file.second->present.find(text) != std::string::npos; });
}

}  // namespace safegate::simulation
