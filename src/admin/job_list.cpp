#include "admin/job_list.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/durable_file.h"

namespace safegate::admin {

static_assert(std::has_unique_object_representations_v<JobEntry> && sizeof(JobEntry) == 40);

Result<std::unique_ptr<JobList>> JobList::create(const std::string& path) {
  Descriptor file(path.empty() ? ::memfd_create("job", MFD_CLOEXEC)
                               : ::open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file) return file_error("make", path);
  return std::unique_ptr<JobList>(new JobList(std::move(file), path));
}

Result<std::unique_ptr<JobList>> JobList::open(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file) return file_error("open", path);
  std::unique_ptr<JobList> list(new JobList(std::move(file), path));
  if (const Status mapped = list->map(); !mapped) return mapped.error();
  const auto is_damaged = [](const JobEntry& entry) { return static_cast<size_t>(entry.result) >= kJobResults; };
  if (std::ranges::any_of(list->entries_, is_damaged)) return Error{path + " is damaged"};
  return list;
}

JobList::~JobList() {
  if (!entries_.empty()) ::munmap(entries_.data(), entries_.size_bytes());
}

Status JobList::append(std::span<const JobEntry> entries) {
  errno = ENOSPC;  // A short write sets none.
  if (::write(file_.get(), entries.data(), entries.size_bytes()) == static_cast<ssize_t>(entries.size_bytes()))
    return Ok{};
  return file_error("write", path_);
}

Status JobList::map() {
  struct stat facts {};
  if (::fstat(file_.get(), &facts) != 0) return file_error("read", path_);
  const size_t count = static_cast<size_t>(facts.st_size) / sizeof(JobEntry);
  if (count == 0) return Ok{};
  void* start = ::mmap(nullptr, count * sizeof(JobEntry), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (start == MAP_FAILED) return file_error("map", path_);
  entries_ = {static_cast<JobEntry*>(start), count};
  return Ok{};
}

Status JobList::sort() {
  if (const Status mapped = map(); !mapped) return mapped;
  std::ranges::sort(entries_, {}, [](const JobEntry& entry) { return entry.order(); });
  if (::fdatasync(file_.get()) != 0) return file_error("sync", path_);
  return Ok{};
}

}  // namespace safegate::admin
