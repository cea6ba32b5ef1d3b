#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/time.h"
#include "engine/action.h"

// The progress of a job, which is an operator's action on every message that a search finds. These are plain values
// that any thread may use.
namespace safegate::admin {

// The outputs, destinations and flows in which an action has left copies waiting. Only a bounded number are kept, since
// they serve only for warnings.
struct QueuedLanes {
  void add(const engine::ActionResult& result) {
    constexpr size_t kMaxKept = 256;
    for (const auto& place : result.queued) {
      if (places.size() < kMaxKept) places.insert(place);
    }
    if (!result.queued_flow.empty() && flows.size() < kMaxKept) flows.insert(result.queued_flow);
  }

  std::set<std::pair<std::string, std::string>> places;
  std::set<std::string> flows;
};

// What a job did to one message and, if it queued copies, what has become of them. The numbers are stored.
enum class JobResult : uint8_t { waiting, refused, skipped, changed, queued, delivered, failed_again, unknown };
inline constexpr size_t kJobResults = 8;

// What users are told of a job, which is also stored beside its spec.
struct JobProgress {
  uint64_t& count(JobResult result) { return messages[static_cast<size_t>(result)]; }
  uint64_t count(JobResult result) const { return messages[static_cast<size_t>(result)]; }
  uint64_t done() const {
    return count(JobResult::changed) + count(JobResult::queued) + count(JobResult::delivered) +
           count(JobResult::failed_again) + count(JobResult::unknown);
  }
  uint64_t matched() const {
    return count(JobResult::waiting) + count(JobResult::refused) + count(JobResult::skipped) + done();
  }
  // Reports whether the job has ended and none of the copies that it queued is still waiting.
  bool is_settled() const { return ended && count(JobResult::queued) == 0; }

  uint64_t number = 0;
  std::string action;
  std::string user;
  // The search filter as JSON, the way that the user wrote it.
  std::string filter;
  std::string to;
  bool sends = false;
  WallTime as_of;
  WallTime started;
  std::optional<WallTime> ended;
  bool is_counting = true;
  bool cancelled = false;
  // The job has ended without having dealt with every message that it covers.
  bool failed = false;
  std::string last_error;
  // The number of messages with each result, indexed by JobResult.
  uint64_t messages[kJobResults] = {};
  QueuedLanes waiting;
};

std::string job_id(uint64_t number);
// Returns zero unless the text is a job's id.
uint64_t job_number(std::string_view id);

}  // namespace safegate::admin
