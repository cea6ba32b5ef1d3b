#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "admin/api_response.h"
#include "admin/rights.h"
#include "config/graph.h"
#include "engine/action.h"
#include "engine/message_reader.h"

// Decides what a user may see and do. A component or a sender that is missing from the graph is in no locker, so only
// the superuser has access to it. Any thread may call, but count_as() reads the stores, and so blocks.
namespace safegate::admin {

// Returns the rights' names, with "or" between them.
std::string names_of(Rights rights);

// Returns a 403 unless the user has one of the rights in some locker. Every call under /api passes this check first.
std::optional<ApiResponse> refuse_request(const User& user, Rights needed);
// Returns a 403 unless the user has one of the rights in that locker.
std::optional<ApiResponse> refuse_in(const User& user, Rights needed, const state::Locker& locker);

bool may_everywhere(const User& user, Rights needed, const config::Graph& graph);
// Reports whether the user has one of the rights for a sender's messages at a component. Without a sender, it is for
// the component itself and for anonymous senders' messages.
bool may_at(const User& user, Rights needed, const config::Graph& graph, std::string_view component,
            std::string_view sender = {});
// Reports whether that holds whoever the sender is, as it must for text that could come from anyone's message.
bool may_for_every_sender(const User& user, Rights needed, const config::Graph& graph, std::string_view component);
// Reports whether the user has one of the rights in a named sender's locker.
bool may_for_sender(const User& user, Rights needed, const config::Graph& graph, std::string_view sender);

// Returns the names of the components where the user has one of the rights, sorted and without choosers.
std::vector<std::string_view> components_open_to(const User& user, Rights needed, const config::Graph& graph);

engine::AccessScope scope_of(const User& user, Rights needed, const config::Graph& graph);
// Adds to a search filter what only the graph knows, and limits it to a scope.
void bind_filter(engine::SearchFilter& filter, const config::Graph& graph, engine::AccessScope scope);
engine::Actor actor_of(const User& user, const config::Graph& graph);

struct MessageCounts {
  uint64_t pending = 0;
  uint64_t error = 0;
  uint64_t finished = 0;
  // Time ran out while counting, so the true counts may be higher.
  bool partial = false;
};
// Counts the messages that the user may read. The stores keep no counts by locker, so for a user who may not read every
// locker this has to search.
MessageCounts count_as(const User& user, const config::Graph& graph, const engine::MessageReader& reader,
                       bool errors_only);

}  // namespace safegate::admin
