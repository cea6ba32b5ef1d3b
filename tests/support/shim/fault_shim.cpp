// Loaded into the gateway with LD_PRELOAD. It calls the kernel directly, so it works whatever else intercepts libc.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "support/shim/controls.h"

namespace {

using safegate::test::FaultControls;

FaultControls no_faults;
FaultControls* controls = &no_faults;

[[gnu::constructor]] void map_controls() {
  const char* path = std::getenv(safegate::test::kFaultControlsVariable);
  const int fd = path ? ::open(path, O_RDWR | O_CLOEXEC) : -1;
  void* mapped = ::mmap(nullptr, sizeof(FaultControls), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (mapped == MAP_FAILED) std::abort();
  ::close(fd);
  controls = static_cast<FaultControls*>(mapped);
}

bool is_on_disk(int fd) {
  struct stat status {};
  return fd > STDERR_FILENO && ::fstat(fd, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

bool is_within_a_block(int fd, size_t size, off_t offset) {
  struct stat status {};
  return size < 4096 && ::fstat(fd, &status) == 0 && offset + static_cast<off_t>(size) <= status.st_size;
}

// Whether a disk call is to fail; if so, errno is set.
bool meets_fault(int error) {
  if (controls->calls_until_kill > 0 && --controls->calls_until_kill == 0) ::kill(::getpid(), SIGKILL);
  if (error == 0) return false;
  ++controls->injected;
  errno = error;
  return true;
}

bool write_fails(int fd) { return is_on_disk(fd) && meets_fault(controls->write_error); }

bool is_sync_held(int fd) {
  if (controls->hold_syncs) return true;
  struct stat status {};
  if (::fstat(fd, &status) != 0) return false;
  return (controls->hold_folder_syncs && S_ISDIR(status.st_mode)) || controls->hold_syncs_on_device == status.st_dev;
}

int sync_with_faults(long call, int fd) {
  if (is_sync_held(fd)) ++controls->injected;
  while (is_sync_held(fd)) ::usleep(1000);
  if (meets_fault(controls->sync_error)) return -1;
  if (!controls->skip_syncs) return static_cast<int>(::syscall(call, fd));
  ++controls->injected;
  return 0;
}

// O_DSYNC cannot be cleared on an open descriptor, so the write goes through another.
ssize_t write_unsynced(int fd, const void* bytes, size_t size, off_t offset) {
  char path[32];
  std::snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  const long plain = ::syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CLOEXEC);
  const ssize_t written = ::syscall(SYS_pwrite64, plain, bytes, size, offset);
  ::syscall(SYS_close, plain);
  return written;
}

}  // namespace

extern "C" {

int fsync(int fd) { return sync_with_faults(SYS_fsync, fd); }
int fdatasync(int fd) { return sync_with_faults(SYS_fdatasync, fd); }

ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  // A full ext4 or XFS still takes a write within a block that the file has, such as that of LMDB's root.
  const int error = controls->write_error;
  const bool needs_no_room = error == ENOSPC && is_within_a_block(fd, size, offset);
  if (!needs_no_room && is_on_disk(fd) && meets_fault(error)) return -1;
  if (controls->skip_syncs && (::fcntl(fd, F_GETFL) & O_DSYNC) != 0) return write_unsynced(fd, bytes, size, offset);
  return ::syscall(SYS_pwrite64, fd, bytes, size, offset);
}

ssize_t pwrite64(int fd, const void* bytes, size_t size, off64_t offset) { return pwrite(fd, bytes, size, offset); }

ssize_t writev(int fd, const iovec* parts, int count) {
  return write_fails(fd) ? -1 : ::syscall(SYS_writev, fd, parts, count);
}

ssize_t pwritev(int fd, const iovec* parts, int count, off_t offset) {
  if (write_fails(fd)) return -1;
  const int flags = ::fcntl(fd, F_GETFL);
  if (controls->refuse_direct && (flags & O_DIRECT) != 0 && meets_fault(EINVAL)) return -1;
  if (controls->skip_syncs) ::fcntl(fd, F_SETFL, flags & ~O_DIRECT);
  return ::syscall(SYS_pwritev, fd, parts, count, offset, 0);
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const long result = ::syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) time->tv_sec += controls->wall_clock_lead_seconds;
  return static_cast<int>(result);
}

int gettimeofday(timeval* time, void* zone) noexcept {
  const long result = ::syscall(SYS_gettimeofday, time, zone);
  time->tv_sec += controls->wall_clock_lead_seconds;
  return static_cast<int>(result);
}

time_t time(time_t* out) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (out != nullptr) *out = now.tv_sec;
  return now.tv_sec;
}

}  // extern "C"
