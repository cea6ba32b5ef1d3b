#pragma once

#include <atomic>
#include <cstdint>

namespace safegate::test {

inline constexpr const char* kFaultControlsVariable = "FAULT_SHIM_CONTROLS";

// The content of a file that the test and the shim both map, so that a change takes effect at once.
// The disk faults apply to calls of pwrite, writev, pwritev, fsync and fdatasync on files and folders.
// A FaultInjector owns the file, and any thread of either process may use it.
struct FaultControls {
  std::atomic<int64_t> wall_clock_lead_seconds;
  std::atomic<int> write_error;         // An errno value, or 0.
  std::atomic<int> sync_error;          // An errno value, or 0.
  std::atomic<bool> hold_syncs;         // A sync does not return until this is cleared.
  std::atomic<bool> hold_folder_syncs;  // The same, for folders alone.
  std::atomic<bool> skip_syncs;         // Writes stay in the page cache, O_DSYNC and O_DIRECT ones too.
  std::atomic<bool> refuse_direct;      // An O_DIRECT write fails with EINVAL.

  // If not 0, syncs on the file system with this st_dev are held.
  std::atomic<uint64_t> hold_syncs_on_device;

  // If positive, counts disk calls down; the process is killed just before the one that reaches 0.
  std::atomic<int> calls_until_kill;

  // Counts the disk calls that were failed, held or skipped, so that a test can tell that its fault was met.
  std::atomic<int> injected;
};

}  // namespace safegate::test
