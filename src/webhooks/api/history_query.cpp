#include "webhooks/api/history_query.h"

#include <fmt/core.h>

#include "base/units.h"
#include "store/codec.h"
#include "webhooks/api/fields.h"
#include "webhooks/message_properties.h"
#include "webhooks/service.h"

namespace safegate::webhooks {
namespace {

constexpr size_t kEntriesPerRead = 64, kLargestPage = 8 * kMiB;
// A filter that few messages pass gives a short page after this long, with an iterator that goes on.
constexpr Duration kPageTime = 2s;

std::string iterator_of(const store::ListEntry& entry) {
  return fmt::format("{}_{}_{}", store::micros_of(entry.time), entry.store, entry.sequence);
}

store::ListEntry parse_iterator(std::string_view text) {
  const auto next = [&] {
    const std::string_view part = text.substr(0, text.find('_'));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    const std::optional<uint64_t> number = parse_unsigned(part);
    if (!number || *number > INT64_MAX) throw Query::invalid("iterator", "Expected the iterator of an earlier page.");
    return *number;
  };
  return {WallTime(Duration(next())), next(), next()};
}

}  // namespace

HistoryQuery::HistoryQuery(const Call& call) {
  const Query query(call.request.target);
  limit = query.limit();
  iterator = query.text("iterator");
  after = query.time("after").value_or(WallTime());
  before = query.time("before").value_or(WallTime::max());
  event_types = query.list("event_types");
  channel = query.text("channel");
  tag = query.text("tag");
  if (const auto number = query.number("status", 0, static_cast<uint64_t>(DeliveryStatus::canceled)))
    status = static_cast<DeliveryStatus>(*number);
  status_code_class = query.number("status_code_class", 0, 500);
  with_content = query.flag("with_content", true);
  with_message = query.flag("with_msg", false);
}

bool HistoryQuery::wants(const Webhook& webhook) const {
  const Properties& properties = webhook.original().properties;
  const auto has = [&](std::string_view name, const std::string& value) {
    return value.empty() || std::ranges::count(property_list(properties, name), value) > 0;
  };
  return has(kChannelProperty, channel) && has(kTagProperty, tag) &&
         (event_types.empty() || std::ranges::count(event_types, property_of(properties, kEventTypeProperty)) > 0);
}

bool HistoryQuery::wants(const Event& attempt) const {
  return (!status || *status == status_of_attempt(attempt)) &&
         (!status_code_class || *status_code_class / 100 == attempt.status / 100U);
}

// No copy has the sequence zero, so an entry at either time comes after the bound with that time.
store::ListRange range_between(uint64_t list, WallTime from, WallTime until) {
  return {list, {std::max(from, WallTime())}, {std::max(until, WallTime())}};
}

bool scan_list(const Call& call, const Application& application, store::ListRange& range, engine::ReadDepth depth,
               Instant deadline, const std::function<bool(const Webhook&, const store::ListEntry&)>& visit) {
  const store::DataFolder& folder = call.service.deps().folder;
  do {
    if (call.service.is_stopping()) throw ApiError(503, "The gateway is shutting down.");
    const std::vector<store::ListEntry> entries = store::read_list(folder, range, kEntriesPerRead);
    store::read_ahead(folder, entries);
    for (const store::ListEntry& entry : entries) {
      if (const std::optional<Message> message = store::read_listed_message(folder, entry, depth)) {
        const Webhook webhook(*message);
        if (webhook.belongs_to(call.input.name, application.id) && !visit(webhook, entry)) return false;
      }
      range.before = entry;
    }
    if (entries.size() < kEntriesPerRead) return true;
  } while (now() < deadline);
  return false;
}

Reply page_of_list(const Call& call, const Application& application, uint64_t list, const HistoryQuery& query,
                   bool needs_payload,
                   const std::function<std::string(const Webhook&, const store::ListEntry&)>& show) {
  store::ListRange range = range_between(list, query.after, query.before);
  if (!query.iterator.empty()) range.before = std::min(range.before, parse_iterator(query.iterator));
  std::vector<std::string> items;
  size_t bytes = 0;
  const bool is_last = scan_list(call, application, range, depth_for(needs_payload), now() + kPageTime,
                                 [&](const Webhook& webhook, const store::ListEntry& entry) {
                                   std::string item = query.wants(webhook) ? show(webhook, entry) : "";
                                   if (item.empty()) return true;
                                   if (items.size() == query.limit || bytes >= kLargestPage) return false;
                                   bytes += items.emplace_back(std::move(item)).size();
                                   return true;
                                 });
  return {200, page_json(items, is_last && items.empty() ? "" : iterator_of(range.before), is_last)};
}

}  // namespace safegate::webhooks
