#pragma once

#include "admin/documents.h"
#include "admin/job_store.h"

namespace safegate::admin {

// Keeps a cluster's jobs, each in a document that only the leader replaces. A request to cancel one is a second
// document, so that it never competes with the job's progress. The JobManager owns it, and any thread may call.
class JobDocuments final : public JobStore {
 public:
  explicit JobDocuments(Documents& documents) : documents_(documents) {}

  std::vector<JobProgress> list() const override;
  std::optional<StoredJob> find(uint64_t number) const override;
  uint64_t changes() const override { return documents_.changes(); }
  bool save(StoredJob& job) override;
  // Another node may have to go on without the list.
  bool save_progress(StoredJob& job) override { return save(job); }
  bool ask_to_cancel(uint64_t number) override;
  bool is_cancel_asked(uint64_t number) const override;
  void erase(uint64_t number) override;

 private:
  std::optional<StoredJob> job_in(const Documents::Document& document) const;

  Documents& documents_;
};

}  // namespace safegate::admin
