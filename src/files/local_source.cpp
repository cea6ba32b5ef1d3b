#include "files/local_source.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "base/descriptor.h"
#include "base/durable_file.h"
#include "base/thread_pool.h"
#include "base/units.h"

namespace safegate::files {
namespace {

constexpr size_t kReadChunk = 64 * kKiB;
// Elsewhere, as on NFS, a lease may be refused though nobody writes.
constexpr uint64_t kLocalFileSystems[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                          OVERLAYFS_SUPER_MAGIC};

FileState state_of(const struct stat& status) {
  // A time may be anything that the writer chose, and the bound keeps its nanoseconds within 64 bits.
  constexpr int64_t kLatest = 9'000'000'000;
  return {static_cast<uint64_t>(status.st_size),
          std::clamp<int64_t>(status.st_mtim.tv_sec, -kLatest, kLatest) * 1'000'000'000 + status.st_mtim.tv_nsec};
}

SourceError local_error(std::string_view doing, const std::string& folder) {
  const int error = errno;
  const bool is_lack = error == EMFILE || error == ENFILE || error == ENOMEM || error == ESTALE || error == EAGAIN;
  return {fmt::format("Cannot {} {}: {}.", doing, folder, errno_text(error)), !is_lack};
}

class LocalSource final : public Source {
 public:
  explicit LocalSource(std::shared_ptr<const PollSettings> settings) : settings_(std::move(settings)) {
    closers_.set_idle_timeout(5s);
  }

  // The folders are opened for each listing, so that one which was made again or mounted meanwhile is found.
  Result<Listing, SourceError> list(const NameFilter& wants) override {
    done_ = {};
    folder_ = Descriptor(::open(path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder_) return local_error("open the folder", path());
    struct statfs system {};
    is_on_local_disk_ = ::fstatfs(folder_.get(), &system) == 0 &&
                        std::ranges::count(kLocalFileSystems, static_cast<uint64_t>(system.f_type)) > 0;
    const int again = ::openat(folder_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(again < 0 ? nullptr : ::fdopendir(again), ::closedir);
    if (!entries) return local_error("list", path());
    Listing listing;
    for (;;) {
      errno = 0;
      const dirent* entry = ::readdir(entries.get());
      if (entry == nullptr) break;
      std::string name = entry->d_name;
      if (!wants(name)) continue;
      struct stat status {};
      if (::fstatat(folder_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno != ENOENT) return local_error("look at a file in", path());
      } else if (S_ISREG(status.st_mode)) {
        listing.files.push_back({std::move(name), state_of(status)});
      }
    }
    if (errno != 0) return local_error("list", path());
    return listing;
  }

  Result<bool, SourceError> has_changed(const std::string& name, FileState state) override {
    struct stat status {};
    if (::fstatat(folder_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
      return local_error("look at a file in", path());
    return !S_ISREG(status.st_mode) || state_of(status) != state || is_open_for_writing(name);
  }

  SourceStatus read(const std::string& name, const ChunkSink& sink) override {
    const Descriptor file = open_file(name);
    if (!file) return local_error("open a file in", path());
    for (;;) {
      const ssize_t size = ::read(file.get(), buffer_.data(), buffer_.size());
      if (size < 0) return local_error("read a file in", path());
      if (size == 0 || !sink({buffer_.data(), static_cast<size_t>(size)})) return Ok{};
    }
  }

  SourceStatus rename(const std::string& name, const std::string& new_name) override {
    if (::renameat(folder_.get(), name.c_str(), folder_.get(), new_name.c_str()) == 0) return Ok{};
    return local_error("rename a file in", path());
  }

  SourceStatus move(const std::string& name, Folder folder, const std::string& wanted,
                    const std::string& unique) override {
    if (const SourceStatus opened = folder == Folder::done ? open_done() : Ok{}; !opened) return opened;
    const int to = folder == Folder::done ? done_.get() : folder_.get();
    if (place(folder_.get(), name, to, wanted, unique)) return Ok{};
    if (errno == EXDEV) return copy_to_done(name, wanted, unique);
    return local_error("move a file to", folder == Folder::done ? *settings_->done : path());
  }

  // A file's blocks are freed at its last close, which waits for the disk if that is mounted with `discard`. So other
  // threads do the closing, several at once. On NFS an open file could not be removed.
  SourceStatus remove(const std::string& name) override {
    const auto file = std::make_shared<Descriptor>(
        is_on_local_disk_ ? ::openat(folder_.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1);
    if (::unlinkat(folder_.get(), name.c_str(), 0) != 0) return local_error("remove a file from", path());
    // If the pool is busy, the file is closed here.
    if (*file) std::ignore = closers_.submit([file] { *file = {}; });
    return Ok{};
  }

  SourceStatus sync() override {
    if (done_ && !sync_names(done_)) return local_error("sync", *settings_->done);
    if (!sync_names(folder_)) return local_error("sync", path());
    return Ok{};
  }

  bool is_remote() const override { return false; }

 private:
  const std::string& path() const { return settings_->path; }

  // A link or a FIFO may have taken the file's place since the listing.
  Descriptor open_file(const std::string& name) const {
    return Descriptor(::openat(folder_.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  }

  // The kernel refuses a read lease while any process has the file open for writing. It tells only the file's owner
  // and root. A writer that comes during the lease raises a signal, so that is set to one which is ignored.
  bool is_open_for_writing(const std::string& name) const {
    if (!is_on_local_disk_) return false;
    const Descriptor file = open_file(name);
    return file && ::fcntl(file.get(), F_SETSIG, SIGURG) == 0 && ::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 &&
           errno == EAGAIN;
  }

  SourceStatus open_done() {
    if (done_) return Ok{};
    Result<Descriptor> opened = open_or_make_folder(*settings_->done);
    if (!opened) return SourceError{fmt::format("The input {}.", opened.error().message)};
    struct stat done {
    }, polled{};
    if (::fstat(opened->get(), &done) != 0 || ::fstat(folder_.get(), &polled) != 0)
      return local_error("look at", path());
    if (done.st_dev == polled.st_dev && done.st_ino == polled.st_ino)
      return SourceError{"`done` is the polled folder, so each file would be taken again and again."};
    done_ = std::move(*opened);
    return Ok{};
  }

  // A file with the unique name can only be this one's copy, from before a crash.
  static bool place(int from, const std::string& name, int to, const std::string& wanted, const std::string& unique) {
    return rename_unless_taken(from, name, to, wanted) ||
           (errno == EEXIST && ::renameat(from, name.c_str(), to, unique.c_str()) == 0);
  }

  SourceStatus copy_to_done(const std::string& name, const std::string& wanted, const std::string& unique) {
    const std::string draft = "." + unique + ".part";
    const Descriptor original = open_file(name);
    struct stat status {};
    if (!original || ::fstat(original.get(), &status) != 0) return local_error("open a file in", path());
    ::unlinkat(done_.get(), draft.c_str(), 0);
    const Descriptor copy(
        ::openat(done_.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & 0666));
    ssize_t copied = copy ? 1 : -1;
    while (copied > 0) copied = ::sendfile(copy.get(), original.get(), nullptr, kGiB);
    const timespec times[] = {status.st_atim, status.st_mtim};
    if (copied == 0) ::futimens(copy.get(), times);
    if (copied != 0 || ::fsync(copy.get()) != 0 || !place(done_.get(), draft, done_.get(), wanted, unique)) {
      const SourceError error = local_error("copy a file to", *settings_->done);
      ::unlinkat(done_.get(), draft.c_str(), 0);
      return error;
    }
    if (const SourceStatus synced = sync(); !synced) return synced;
    // A copy takes long, and lacks what a writer added meanwhile. The next poll sets such a file aside.
    const Result<bool, SourceError> is_outdated = has_changed(name, state_of(status));
    if (!is_outdated) return is_outdated.error();
    return *is_outdated ? SourceStatus(SourceError{}) : remove(name);
  }

  const std::shared_ptr<const PollSettings> settings_;
  Descriptor folder_;
  Descriptor done_;
  bool is_on_local_disk_ = false;
  std::vector<char> buffer_ = std::vector<char>(kReadChunk);
  ThreadPool closers_{{.name = "files", .max_threads = 8, .max_waiting = 16}};
};

}  // namespace

std::unique_ptr<Source> open_local_source(std::shared_ptr<const PollSettings> settings) {
  return std::make_unique<LocalSource>(std::move(settings));
}

}  // namespace safegate::files
