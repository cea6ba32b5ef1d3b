#pragma once

#include <map>
#include <memory>
#include <random>
#include <string>

#include "store/journal/disk.h"

namespace safegate::simulation {

// A store's folder in memory, with the faults of a real disk. All of them follow from the generator that it is given. A
// test owns it, and calls it on one thread.
class SimulatedDisk final : public store::Disk {
 public:
  explicit SimulatedDisk(std::mt19937_64& random) : random_(random) {}

  std::vector<Entry> list() override;
  std::unique_ptr<File> open(const std::string& name) override;
  std::shared_ptr<const char> map(const std::string& name, uint64_t span) override;
  void remove(const std::string& name) override;
  void sync_names() override;

  // That call from now, and all after it, fail with EIO until restart(). A write that fails may be done in part.
  void fail_at_call(int call) { calls_until_failure_ = call; }
  // One in so many calls fails with ENOSPC. Zero is none.
  void refuse_one_in(unsigned calls) { refuses_one_in_ = calls; }
  // With a power cut, each sector, size and name that was not synced is kept or lost by itself. Without one, as after a
  // kill, they stay as they are, and unsynced.
  void restart(bool cuts_power);
  // Returns false if there is no byte to flip.
  bool flip_bit();

  bool holds(std::string_view text) const;

 private:
  struct Contents {
    // Its memory does not move, since mappings point into it.
    std::string present;
    std::string synced;
    // The two differ only in size, and within this range.
    size_t changed_from = SIZE_MAX;
    size_t changed_to = 0;
  };
  class SimulatedFile;

  bool one_in(unsigned times) { return times != 0 && random_() % times == 0; }
  // Returns the error with which this call is to fail, or zero.
  int next_fault();
  void meet_fault();
  void lose_unsynced(Contents& file);

  std::mt19937_64& random_;
  std::map<std::string, std::shared_ptr<Contents>> files_;
  std::map<std::string, std::shared_ptr<Contents>> synced_names_;
  int calls_until_failure_ = 0;
  bool has_failed_ = false;
  unsigned refuses_one_in_ = 0;
};

}  // namespace safegate::simulation
