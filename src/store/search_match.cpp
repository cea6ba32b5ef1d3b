#include "store/search_match.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

#include "config/graph.h"
#include "message/properties.h"

namespace safegate::store {
namespace {

bool has_been_at(const Copy& copy, std::string_view output) {
  const auto is_there = [&](const auto& item) { return item.component == output; };
  return is_there(copy) || std::ranges::any_of(copy.visits, is_there) || std::ranges::any_of(copy.events, is_there);
}

bool was_sent(const Event& event) {
  return event.type == EventType::called_back || (event.type == EventType::attempt && event.succeeded);
}

bool has_outcome(const Copy& copy, const engine::Filter& filter) {
  return std::ranges::any_of(copy.events, [&](const Event& event) {
    if (filter.output ? event.component != *filter.output : event.component == config::kCallback) return false;
    return *filter.sent ? was_sent(event) : event.type == EventType::failed;
  });
}

bool has_cause(const Copy& copy, const engine::Filter& filter) {
  const auto is_wanted = [&](const auto& item) { return is_wanted_group(filter, item.component, item.cause); };
  return (copy.state == CopyState::error && is_wanted(copy)) || std::ranges::any_of(copy.events, is_wanted);
}

bool has_destination(const Copy& copy, std::string_view origin) {
  return copy.destination == origin || (copy.content->delivery && copy.content->delivery->origin == origin);
}

bool has_properties(const Copy& copy, const engine::Filter& filter) {
  return std::ranges::all_of(filter.properties, [&](const auto& wanted) {
    const auto values = property_values(copy, wanted.first);
    return std::ranges::find(values, wanted.second) != values.end();
  });
}

}  // namespace

engine::Filter with_implied_queue(engine::Filter filter) {
  if (filter.state == MessageState::error && !filter.queue && !filter.sent) filter.queue = engine::Queue::error;
  return filter;
}

bool is_in_period(const engine::Filter& filter, WallTime time) {
  return (!filter.since || time >= *filter.since) && (!filter.until || time < *filter.until);
}

bool is_wanted_group(const engine::Filter& filter, std::string_view component, Cause cause) {
  return (!filter.output || *filter.output == component) && (!filter.cause || *filter.cause == cause);
}

bool matches(const engine::Filter& filter, const Message& message) {
  const auto any_copy = [&](const auto& holds, const auto& wanted) {
    return std::ranges::any_of(message.copies, [&](const Copy& copy) { return holds(copy, wanted); });
  };
  if (filter.state && *filter.state != message.state()) return false;
  if (!filter.queue && filter.output && !any_copy(has_been_at, *filter.output)) return false;
  if (!filter.queue && filter.cause && !any_copy(has_cause, filter)) return false;
  if (filter.sent && !any_copy(has_outcome, filter)) return false;
  if (filter.destination && !any_copy(has_destination, *filter.destination)) return false;
  return any_copy(has_properties, filter);
}

bool has_text(const Message& message, std::string_view text) {
  std::vector<const Content*> searched;
  for (const Copy& copy : message.copies) {
    if (std::ranges::find(searched, copy.content.get()) != searched.end()) continue;
    searched.push_back(copy.content.get());
    // Unlike string::find, memmem takes linear time on any body.
    const std::string& body = copy.content->body;
    if (::memmem(body.data(), body.size(), text.data(), text.size()) != nullptr) return true;
  }
  return false;
}

std::optional<FailureEntry> newest_entry(const engine::Filter& filter, const Message& message) {
  std::optional<FailureEntry> newest;
  const auto consider = [&](FailureEntry entry) {
    if (is_in_period(filter, entry.time) && (!newest || entry > *newest)) newest = entry;
  };
  if (filter.queue == engine::Queue::error) {
    for (const Copy& copy : message.copies) {
      if (copy.state != CopyState::error || !is_wanted_group(filter, copy.component, copy.cause)) continue;
      consider({copy.error_time, copy.receipt.sequence});
    }
    return newest;
  }
  // The copies of a fan-out share a mark, which is in the Failed Queue while any of them waits.
  std::map<std::tuple<WallTime, std::string_view, Cause>, bool> waiting;
  for (const Copy& copy : message.copies) {
    for (const FailureMark& mark : copy.marks) {
      if (!is_wanted_group(filter, mark.output, mark.cause)) continue;
      waiting[{mark.time, mark.output, mark.cause}] |= !mark.archived;
    }
  }
  for (const auto& [mark, waits] : waiting) {
    if (waits == (filter.queue == engine::Queue::failed))
      consider({std::get<0>(mark), message.root().receipt.sequence});
  }
  return newest;
}

bool would_be_found(const engine::Filter& filter, const Message& message) {
  const bool is_candidate = filter.queue ? newest_entry(filter, message).has_value()
                                         : is_in_period(filter, message.root().content->arrival.time);
  const bool is_indexed =
      filter.queue.value_or(engine::Queue::error) == engine::Queue::error || !message.root().lineage.is_replica;
  return is_candidate && is_indexed && matches(filter, message) && (!filter.text || has_text(message, *filter.text));
}

}  // namespace safegate::store
