#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "store/lists.h"
#include "webhooks/api/call.h"
#include "webhooks/deliveries.h"

// Filters and pages of the stores' lists of messages and attempts. The functions wait for the disk, and throw an
// ApiError to refuse.
namespace safegate::webhooks {

inline DeliveryStatus status_of_attempt(const Event& attempt) {
  return attempt.succeeded ? DeliveryStatus::success : DeliveryStatus::fail;
}

inline engine::ReadDepth depth_for(bool needs_payload) {
  return needs_payload ? engine::ReadDepth::whole : engine::ReadDepth::without_bodies;
}

// The parameters that the lists share.
struct HistoryQuery {
  explicit HistoryQuery(const Call& call);

  bool wants(const Webhook& webhook) const;
  bool wants(const Event& attempt) const;

  size_t limit;
  std::string iterator;
  // The period includes `after`, and not `before`.
  WallTime after;
  WallTime before;
  std::vector<std::string> event_types;
  std::string channel;
  std::string tag;
  std::optional<DeliveryStatus> status;
  std::optional<uint64_t> status_code_class;
  bool with_content;
  bool with_message;
};

// Returns the part of a list from one time until just before another.
store::ListRange range_between(uint64_t list, WallTime from, WallTime until);

// Visits the application's messages in the range, the latest entry first, until the visitor returns false or the time
// is up. The range shrinks to what is left, which includes an entry that the visitor refused. Returns whether nothing
// is.
bool scan_list(const Call& call, const Application& application, store::ListRange& range, engine::ReadDepth depth,
               Instant deadline, const std::function<bool(const Webhook&, const store::ListEntry&)>& visit);

// Answers with a page of what `show` gives for the entries that the query wants. It gives an empty text to skip one.
Reply page_of_list(const Call& call, const Application& application, uint64_t list, const HistoryQuery& query,
                   bool needs_payload, const std::function<std::string(const Webhook&, const store::ListEntry&)>& show);

}  // namespace safegate::webhooks
