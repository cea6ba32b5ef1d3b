#include "admin/audit_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "base/durable_file.h"

namespace safegate::admin {
namespace {

bool ends_within_line(const std::string& path, off_t size) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  char last = '\n';
  return file && ::pread(file.get(), &last, 1, size - 1) == 1 && last != '\n';
}

}  // namespace

Result<std::shared_ptr<AuditFile>> AuditFile::open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe that has no reader would never return.
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600));
  struct stat status {};
  if (!file || ::fcntl(file.get(), F_SETFL, O_APPEND) != 0 || ::fstat(file.get(), &status) != 0) {
    return file_error("open", path);
  }
  if (S_ISREG(status.st_mode) && status.st_size == 0) {
    // A folder that the gateway may not list cannot be synced, and the file in it is still of use.
    std::ignore = sync_folder(std::filesystem::path(path).replace_filename("."));
  }
  auto opened = std::make_shared<AuditFile>();
  opened->path_ = path;
  opened->file_ = std::move(file);
  opened->lacks_line_end_ = S_ISREG(status.st_mode) && status.st_size > 0 && ends_within_line(path, status.st_size);
  return opened;
}

Status AuditFile::append(std::string_view lines) {
  if (lacks_line_end_) {
    if (Status ended = write_all("\n"); !ended) return ended;
    lacks_line_end_ = false;
  }
  return write_all(lines);
}

Status AuditFile::write_all(std::string_view bytes) {
  for (off_t written = 0; written < std::ssize(bytes);) {
    const ssize_t count = ::write(file_.get(), bytes.data() + written, bytes.size() - written);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      Error error = file_error("write", path_);
      if (written > 0) lacks_line_end_ = ::ftruncate(file_.get(), ::lseek(file_.get(), 0, SEEK_CUR) - written) != 0;
      return error;
    }
    written += count;
  }
  return Ok{};
}

Status AuditFile::sync() const {
  // A pipe or a terminal has nothing to sync, and says so with EINVAL.
  if (::fdatasync(file_.get()) != 0 && errno != EINVAL) return file_error("sync", path_);
  return Ok{};
}

bool AuditFile::is_deleted() const {
  struct stat status {};
  return ::fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 0;
}

}  // namespace safegate::admin
