#include "webhooks/api/history_query.h"

#include <fmt/core.h>

#include "base/units.h"
#include "store/codec.h"
#include "webhooks/api/fields.h"
#include "webhooks/ids.h"
#include "webhooks/message_properties.h"
#include "webhooks/service.h"

namespace safegate::webhooks {
namespace {

constexpr size_t kEntriesInFirstRead = 64, kEntriesPerRead = 256, kLargestPage = 8 * kMiB;
// A filter that few messages pass gives a short page after this long, with an iterator that goes on.
constexpr Duration kPageTime = 2s;

// An iterator holds nothing that is one node's own, since a balancer may send it to another.
std::string iterator_of(const store::ListPosition& position) {
  return fmt::format("{}_{}_{}", store::micros_of(position.time), position.copy, public_id(position.id));
}

store::ListPosition parse_iterator(std::string_view text) {
  const auto next = [&] {
    const std::string_view part = text.substr(0, text.find('_'));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return parse_unsigned(part);
  };
  const std::optional<uint64_t> time = next(), copy = next();
  const std::optional<MessageId> id = parse_public_id(text);
  if (!time || *time > INT64_MAX || !copy || !id)
    throw Query::invalid("iterator", "Expected the iterator of an earlier page.");
  return {WallTime(Duration(*time)), *id, *copy};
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

bool scan_list(const Call& call, const Application& application, ListRange& range, Instant deadline,
               const std::function<bool(const Webhook&, const store::ListPosition&)>& visit) {
  size_t limit = kEntriesInFirstRead;
  do {
    if (call.service.is_stopping()) throw ApiError(503, "The gateway is shutting down.");
    const WallTime until = range.before.time + (range.before.id == MessageId() ? 0us : 1us);
    const store::ListSlice slice =
        call.service.deps().read_list({range.list, range.from, until}, std::exchange(limit, kEntriesPerRead));
    for (const store::ListedCopy& each : slice.copies) {
      if (each.position >= range.before) continue;
      const Webhook webhook(each.message);
      if (webhook.belongs_to(call.input.name, application.id) && !visit(webhook, each.position)) return false;
      range.before = each.position;
    }
    if (slice.period.from == range.from) return true;
    range.before = {slice.period.from};
  } while (now() < deadline);
  return false;
}

Reply page_of_list(const Call& call, const Application& application, uint64_t list, const HistoryQuery& query,
                   bool needs_payload,
                   const std::function<std::string(const Webhook&, const store::ListPosition&)>& show) {
  ListRange range(list, query.after, query.before);
  if (!query.iterator.empty()) range.before = std::min(range.before, parse_iterator(query.iterator));
  std::vector<std::string> items;
  size_t bytes = 0;
  const auto add_item = [&](const Webhook& webhook, const store::ListPosition& position) {
    std::string item = query.wants(webhook) ? show(webhook, position) : "";
    if (item.empty()) return true;
    if (items.size() == query.limit || bytes >= kLargestPage) return false;
    if (needs_payload) {
      const std::optional<Message> whole = call.service.deps().find(position.id, engine::ReadDepth::whole);
      const bool is_there = whole && Webhook(*whole).belongs_to(call.input.name, application.id);
      item = is_there ? show(Webhook(*whole), position) : "";
    }
    if (!item.empty()) bytes += items.emplace_back(std::move(item)).size();
    return true;
  };
  const bool is_last = scan_list(call, application, range, now() + kPageTime, add_item);
  return {200, page_json(items, is_last && items.empty() ? "" : iterator_of(range.before), is_last)};
}

}  // namespace safegate::webhooks
