#pragma once

#include <optional>
#include <string_view>

#include "engine/archive.h"
#include "store/failure_index.h"

// What a filter means. These read nothing but their arguments.
namespace safegate::store {

bool is_in_period(const engine::Filter& filter, WallTime time);
bool is_wanted_group(const engine::Filter& filter, std::string_view component, Cause cause);

// All but the period, the text, and what the index of a queue settles. The message needs no bodies.
bool matches(const engine::Filter& filter, const Message& message);
bool has_text(const Message& message, std::string_view text);

// Of the entries that the message has in the filter's queue, the newest that the filter wants.
std::optional<FailureEntry> newest_entry(const engine::Filter& filter, const Message& message);

engine::Filter with_implied_queue(engine::Filter filter);
// All of these together, for a filter that has its implied queue. The message needs its bodies if there is a text.
bool would_be_found(const engine::Filter& filter, const Message& message);

}  // namespace safegate::store
