#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "admin/api_response.h"
#include "admin/audit_file.h"
#include "base/text.h"
#include "base/thread_pool.h"

namespace safegate::admin {

// Writes the entries of audit_entry.h to the file admin.audit, one to a line and in the order of the calls. Without a
// file it does nothing. The admin server owns it, and any thread may call.
class AuditTrail {
 public:
  explicit AuditTrail(std::shared_ptr<AuditFile> file);
  ~AuditTrail();

  // These four never wait for the disk.
  bool is_on() const { return is_on_; }
  // Returns why the latest write failed, if it did.
  std::optional<Error> failure() const;
  // Reports whether to record a refusal. Each user's are limited in rate, as are those without a user, and the rest are
  // counted in a later line.
  bool admits_refusal(const Json& entry);
  // An entry for which the queue has no room is counted in a later line.
  void record_soon(const Json& entry);

  // An entry that cannot be written is counted in a later line.
  void record(const Json& entry);
  // Returns once the entry is on disk. If it fails, the caller must not make the change.
  Status record_change(const Json& entry);

  // Goes on in another file, or in none.
  void switch_to(std::shared_ptr<AuditFile> file);

 private:
  // Writes the queued lines and then `line`. It needs file_mutex_.
  Status write_queued(std::string_view line = {});
  Status reopen_if_deleted();
  void note_outcome(const Status& outcome);

  std::atomic<bool> is_on_;

  // This mutex is held while the file is written, and is taken before the other.
  std::mutex file_mutex_;
  std::shared_ptr<AuditFile> file_;

  mutable std::mutex queue_mutex_;
  std::string queued_;
  uint64_t omitted_ = 0;
  // When each user's refusals will have earned their whole burst again. The empty name is for those without a user.
  TextMap<Instant> refilled_;
  std::optional<Error> failure_;

  ThreadPool writer_{{.name = "admin-audit", .max_threads = 1, .max_waiting = 1}};
};

}  // namespace safegate::admin
