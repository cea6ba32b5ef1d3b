#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "store/list_slices.h"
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

// The entries of a list from a time until just before a position.
struct ListRange {
  ListRange(uint64_t of_list, WallTime since, WallTime until)
      : list(of_list), from(std::max(since, WallTime())), before{std::max(until, WallTime())} {}

  uint64_t list;
  WallTime from;
  store::ListPosition before;
};

// Visits the application's messages in the range, without their bodies and the latest entry first, until the visitor
// returns false or the time is up. The range shrinks to what is left, which includes an entry that the visitor refused.
// Returns whether nothing is.
bool scan_list(const Call& call, const Application& application, ListRange& range, Instant deadline,
               const std::function<bool(const Webhook&, const store::ListPosition&)>& visit);

// Answers with a page of what `show` gives for the entries that the query wants. It gives an empty text to skip one.
Reply page_of_list(const Call& call, const Application& application, uint64_t list, const HistoryQuery& query,
                   bool needs_payload,
                   const std::function<std::string(const Webhook&, const store::ListPosition&)>& show);

}  // namespace safegate::webhooks
