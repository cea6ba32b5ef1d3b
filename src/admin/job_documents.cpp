#include "admin/job_documents.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "admin/job_record.h"
#include "base/random.h"

namespace safegate::admin {
namespace {

// A job's key is its id. Its value is its record, this byte, which JSON cannot hold, and its spec.
constexpr char kBeforeSpec = '\0';

std::string cancellation_key(uint64_t number) { return "cancel-" + job_id(number); }

}  // namespace

// The job comes without its spec, which may be large.
std::optional<StoredJob> JobDocuments::job_in(const Documents::Document& document) const {
  if (document.version == 0) return std::nullopt;
  try {
    StoredJob job = job_from_record(Json::parse(document.value.substr(0, document.value.find(kBeforeSpec))));
    job.progress.cancelled |= !job.progress.ended && is_cancel_asked(job.progress.number);
    return job;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::vector<JobProgress> JobDocuments::list() const {
  std::vector<JobProgress> jobs;
  for (const Documents::Document& document : documents_.read_all("job-")) {
    if (std::optional<StoredJob> job = job_in(document)) jobs.push_back(std::move(job->progress));
  }
  std::ranges::stable_sort(jobs, {}, &JobProgress::started);
  return jobs;
}

std::optional<StoredJob> JobDocuments::find(uint64_t number) const {
  const Documents::Document document = documents_.read(job_id(number));
  std::optional<StoredJob> job = job_in(document);
  if (job) job->spec = document.value.substr(document.value.find(kBeforeSpec) + 1);
  return job;
}

bool JobDocuments::save(StoredJob& job) {
  Documents::Document before = documents_.read(job_id(job.progress.number));
  const std::optional<StoredJob> stored = job_in(before);
  if ((stored ? stored->revision : 0) != job.revision) return false;
  job.revision = random_number() | 1;
  return documents_.replace(std::move(before), json_response(job_record(job, true)).body + kBeforeSpec + job.spec);
}

bool JobDocuments::ask_to_cancel(uint64_t number) {
  return documents_.replace({cancellation_key(number)}, "") || is_cancel_asked(number);
}

bool JobDocuments::is_cancel_asked(uint64_t number) const {
  return documents_.read(cancellation_key(number)).version != 0;
}

void JobDocuments::erase(uint64_t number) {
  for (const std::string& key : {cancellation_key(number), job_id(number)}) {
    Documents::Document document = documents_.read(key);
    if (document.version != 0 && !documents_.replace(std::move(document), std::nullopt)) return;
  }
}

}  // namespace safegate::admin
