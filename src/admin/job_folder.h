#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "admin/job_store.h"
#include "admin/sealing.h"

namespace safegate::admin {

// The folder `jobs` in the data folder, which has the lists of the jobs that this gateway runs. It also keeps the jobs
// of a gateway that is in no cluster. Those are in memory too, since a full disk must not stop the job that is to empty
// it. The JobManager owns it, and any thread may call.
class JobFolder final : public JobStore {
 public:
  // Reads the stored jobs. A file that cannot be read is logged and skipped.
  JobFolder(const std::string& data_folder, Sealing sealing);

  std::vector<JobProgress> list() const override;
  std::optional<StoredJob> find(uint64_t number) const override;
  uint64_t changes() const override { return 0; }
  bool save(StoredJob& job) override;
  bool save_progress(StoredJob& job) override;
  bool ask_to_cancel(uint64_t number) override;
  bool is_cancel_asked(uint64_t number) const override;
  void erase(uint64_t number) override;

  // Makes the folder if it is missing.
  std::string list_path(const StoredJob& job) const;
  void erase_list(const StoredJob& job) const;
  // The test is given the number of each list's job, and the list's path.
  void erase_lists_unless(const std::function<bool(uint64_t, const std::string&)>& is_needed) const;

 private:
  void make_folder() const;
  std::string record_path(uint64_t number) const;
  void write_record(uint64_t number);

  const std::string folder_;
  const Sealing sealing_;
  // This mutex is held while a record is written or erased, so that an older state cannot replace a newer one.
  std::mutex writing_mutex_;
  mutable std::mutex mutex_;
  std::map<uint64_t, StoredJob> jobs_;
};

}  // namespace safegate::admin
