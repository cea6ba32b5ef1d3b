#include "admin/job_folder.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "admin/job_record.h"
#include "base/base64.h"
#include "base/durable_file.h"
#include "base/log.h"

namespace safegate::admin {
namespace {

std::vector<std::filesystem::path> files_ending_in(const std::string& folder, const char* extension) {
  std::vector<std::filesystem::path> paths;
  std::error_code failure;
  for (std::filesystem::directory_iterator file(folder, failure), end; !failure && file != end;
       file.increment(failure)) {
    if (file->path().extension() == extension) paths.push_back(file->path());
  }
  return paths;
}

}  // namespace

JobFolder::JobFolder(const std::string& data_folder, Sealing sealing)
    : folder_(std::filesystem::path(data_folder) / "jobs"), sealing_(std::move(sealing)) {
  for (const std::filesystem::path& path : files_ending_in(folder_, ".json")) {
    try {
      const Json record = Json::parse(std::ifstream(path));
      StoredJob job = job_from_record(record);
      job.spec = sealing_.unseal(decode_base64(record.at("order").get<std::string>()).value_or("")).value_or("");
      const uint64_t number = job.progress.number;
      jobs_[number] = std::move(job);
    } catch (const Json::exception&) {
      log::error("admin: {} cannot be read, so that job does not go on", path.string());
    }
  }
}

std::vector<JobProgress> JobFolder::list() const {
  std::vector<JobProgress> jobs;
  const std::lock_guard lock(mutex_);
  for (const auto& [number, job] : jobs_) jobs.push_back(job.progress);
  std::ranges::stable_sort(jobs, {}, &JobProgress::started);
  return jobs;
}

std::optional<StoredJob> JobFolder::find(uint64_t number) const {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(number);
  return found == jobs_.end() ? std::nullopt : std::optional(found->second);
}

bool JobFolder::save(StoredJob& job) {
  if (job.progress.is_settled()) erase_list(job);
  save_progress(job);
  write_record(job.progress.number);
  return true;
}

bool JobFolder::save_progress(StoredJob& job) {
  const std::lock_guard lock(mutex_);
  StoredJob& kept = jobs_[job.progress.number];
  const bool is_asked = kept.progress.cancelled && !job.progress.ended;
  // Assigning to the old job would keep the memory of a spec that has been dropped.
  StoredJob replacement = job;
  std::swap(kept, replacement);
  kept.progress.cancelled |= is_asked;
  return true;
}

bool JobFolder::ask_to_cancel(uint64_t number) {
  {
    const std::lock_guard lock(mutex_);
    const auto found = jobs_.find(number);
    if (found != jobs_.end() && !found->second.progress.ended) found->second.progress.cancelled = true;
  }
  write_record(number);
  return true;
}

bool JobFolder::is_cancel_asked(uint64_t number) const {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(number);
  return found != jobs_.end() && found->second.progress.cancelled;
}

void JobFolder::erase(uint64_t number) {
  const std::scoped_lock lock(writing_mutex_, mutex_);
  jobs_.erase(number);
  ::unlink(record_path(number).c_str());
}

void JobFolder::write_record(uint64_t number) {
  const std::lock_guard writing(writing_mutex_);
  const std::optional<StoredJob> job = find(number);
  if (!job) return;
  Json record = job_record(*job, false);
  record["order"] = job->spec.empty() ? "" : encode_base64(sealing_.seal(job->spec));
  make_folder();
  if (const Status saved = write_durably(record_path(number), json_response(record).body); !saved)
    log::warn("admin: {} is not stored, so a restart would end it: {}", job_id(number), saved.error().message);
}

// If the folder cannot be made, writing a file in it fails and tells why.
void JobFolder::make_folder() const {
  if (::mkdir(folder_.c_str(), 0700) != 0) return;
  if (const Status synced = sync_folder(folder_ + "/.."); !synced) log::warn("admin: {}", synced.error().message);
}

std::string JobFolder::record_path(uint64_t number) const { return fmt::format("{}/{}.json", folder_, job_id(number)); }

std::string JobFolder::list_path(const StoredJob& job) const {
  make_folder();
  const std::string which = job.list == 0 ? "" : fmt::format(".{:016x}", job.list);
  return fmt::format("{}/{}{}.list", folder_, job_id(job.progress.number), which);
}

void JobFolder::erase_list(const StoredJob& job) const { ::unlink(list_path(job).c_str()); }

void JobFolder::erase_lists_unless(const std::function<bool(uint64_t, const std::string&)>& is_needed) const {
  for (const std::filesystem::path& path : files_ending_in(folder_, ".list")) {
    if (!is_needed(job_number(path.stem().stem().string()), path.string())) ::unlink(path.c_str());
  }
}

}  // namespace safegate::admin
