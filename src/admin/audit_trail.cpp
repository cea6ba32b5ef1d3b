#include "admin/audit_trail.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "admin/audit_entry.h"
#include "base/log.h"
#include "base/units.h"

namespace safegate::admin {
namespace {

// Callers without a token can thus add about 35 MB a day.
constexpr int kRefusalBurst = 200;
constexpr Duration kRefusalSpacing = 1s;
constexpr size_t kMaxQueuedAuditBytes = kMiB;

std::string audit_line(const Json& entry) {
  Json line = {{"time", format_rfc3339(wall_now())}};
  line.update(entry);
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

AuditTrail::AuditTrail(std::shared_ptr<AuditFile> file) : is_on_(file != nullptr), file_(std::move(file)) {}

AuditTrail::~AuditTrail() {
  writer_.stop();
  switch_to(nullptr);
}

std::optional<Error> AuditTrail::failure() const {
  const std::lock_guard lock(queue_mutex_);
  return failure_;
}

bool AuditTrail::admits_refusal(const Json& entry) {
  const Json& user = entry.at("user");
  const std::lock_guard lock(queue_mutex_);
  const Instant time = now();
  Instant& refilled = refilled_.try_emplace(user.is_null() ? "" : user.get<std::string>(), time).first->second;
  const Instant later = std::max(refilled, time) + kRefusalSpacing;
  if (later > time + kRefusalBurst * kRefusalSpacing) {
    ++omitted_;
    return false;
  }
  refilled = later;
  return true;
}

void AuditTrail::record_soon(const Json& entry) {
  {
    const std::lock_guard lock(queue_mutex_);
    if (queued_.size() >= kMaxQueuedAuditBytes) {
      ++omitted_;
      return;
    }
    queued_ += audit_line(entry);
  }
  // The pool refuses the task if another is waiting, and that one then writes this line too.
  std::ignore = writer_.submit([this] {
    const std::lock_guard lock(file_mutex_);
    std::ignore = write_queued();
  });
}

void AuditTrail::record(const Json& entry) {
  const std::lock_guard writing(file_mutex_);
  if (write_queued(audit_line(entry))) return;
  const std::lock_guard lock(queue_mutex_);
  ++omitted_;
}

Status AuditTrail::record_change(const Json& entry) {
  std::unique_lock writing(file_mutex_);
  if (Status written = write_queued(audit_line(entry)); !written || !file_) return written;
  const std::shared_ptr<const AuditFile> file = file_;
  writing.unlock();
  Status synced = file->sync();
  if (!synced) note_outcome(synced);
  return synced;
}

void AuditTrail::switch_to(std::shared_ptr<AuditFile> file) {
  const std::lock_guard writing(file_mutex_);
  std::ignore = write_queued();
  file_ = std::move(file);
  is_on_ = file_ != nullptr;
  const std::lock_guard lock(queue_mutex_);
  failure_.reset();
}

Status AuditTrail::write_queued(std::string_view line) {
  std::unique_lock lock(queue_mutex_);
  std::string lines = std::exchange(queued_, {});
  const uint64_t omitted = std::exchange(omitted_, 0);
  lock.unlock();
  const uint64_t queued = std::ranges::count(lines, '\n');
  if (omitted > 0) lines += audit_line(omission_entry(omitted));
  lines += line;
  if (!file_ || lines.empty()) return Ok{};
  Status written = reopen_if_deleted();
  if (written) written = file_->append(lines);
  note_outcome(written);
  if (!written) {
    lock.lock();
    omitted_ += omitted + queued;
  }
  return written;
}

Status AuditTrail::reopen_if_deleted() {
  if (!file_->is_deleted()) return Ok{};
  Result<std::shared_ptr<AuditFile>> reopened = AuditFile::open(file_->path());
  if (!reopened) return reopened.error();
  file_ = std::move(*reopened);
  return Ok{};
}

void AuditTrail::note_outcome(const Status& outcome) {
  std::unique_lock lock(queue_mutex_);
  const bool was_failing = failure_.has_value();
  failure_ = outcome ? std::nullopt : std::optional(outcome.error());
  lock.unlock();
  if (outcome && was_failing) log::info("admin.audit is written again");
  if (!outcome && !was_failing) log::error("admin.audit: {}; changes are refused", outcome.error().message);
}

}  // namespace safegate::admin
