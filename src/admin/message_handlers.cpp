// The handlers that search messages, and that read and change them one at a time.
#include <nlohmann/json.hpp>

#include "admin/access.h"
#include "admin/action_responses.h"
#include "admin/handlers.h"
#include "admin/masking.h"
#include "admin/message_json.h"
#include "admin/query.h"
#include "admin/request_bodies.h"
#include "base/log.h"
#include "base/units.h"

namespace safegate::admin {
namespace {

// This budget leaves time to respond within a second.
constexpr Duration kSearchTimeBudget = 750ms;

ApiResponse no_such_message(const ApiRequest& request) {
  if (constexpr std::string_view kWebhook = "msg_"; request.path_argument.starts_with(kWebhook)) {
    return error_response(404, fmt::format("here the webhook {} has the id {}", in_quotes(request.path_argument),
                                           in_quotes("safe-" + request.path_argument.substr(kWebhook.size()))));
  }
  return error_response(404,
                        fmt::format("there is no message {}: the id is wrong, or the message was deleted or has left "
                                    "the history",
                                    in_quotes(request.path_argument)));
}

std::optional<std::string> query_value(const ApiRequest& request, std::string_view name) {
  const auto found = std::ranges::find(request.parameters, name, &Parameters::value_type::first);
  return found == request.parameters.end() ? std::nullopt : std::optional(found->second);
}

// Returns the copies that the request's path and its parameter `key` name.
Result<engine::CopySelection, ApiResponse> selection_of(const ApiRequest& request) {
  const std::optional<MessageId> id = MessageId::parse(request.path_argument);
  if (!id) return no_such_message(request);
  engine::CopySelection selection{*id, to_lower(request.path_argument.substr(MessageId::kTextSize))};
  if (const std::optional<std::string> text = query_value(request, "key")) {
    const std::optional<uint64_t> key = parse_unsigned(trim(*text));
    if (!key)
      return error_response(400, "key must be the `key` of one of the message's copies; not " + in_quotes(*text));
    selection.keys.push_back(*key);
  }
  return selection;
}

// A proxy that compresses answers makes an entity tag weak, and a shell takes its quotes away.
std::string etag_in(std::string_view if_match) {
  std::string_view tag = trim(if_match);
  if (tag == "*") return {};
  if (tag.starts_with("W/")) tag.remove_prefix(2);
  return tag.starts_with('"') ? std::string(tag) : fmt::format("\"{}\"", tag);
}

std::optional<size_t> principal_of(const CopyTree& tree, const engine::CopySelection& selection) {
  if (selection.keys.empty()) {
    const Copy* principal = tree.message().principal(selection.suffix);
    return principal == nullptr ? std::nullopt : std::optional<size_t>(principal - &tree[0]);
  }
  for (size_t i = 0; i < tree.size(); ++i) {
    const bool is_there = tree[i].state != CopyState::deleted && is_within(tree[i], selection.suffix);
    if (is_there && tree.key(i) == selection.keys.front()) return i;
  }
  return std::nullopt;
}

// A copy that went on to another locker has ended as far as the user can see, so it comes before a reply or a callback
// that has ended, as it would if it had been delivered.
size_t prefer_copy_that_left(size_t principal, const CopyTree& view, const Message& whole,
                             const engine::AccessScope& scope, const engine::CopySelection& selection) {
  const auto is_answer = [](const Copy& copy) { return is_reply(copy) || is_callback(copy); };
  if (!selection.keys.empty() || is_unfinished(view[principal]) || !is_answer(view[principal])) return principal;
  const std::string& sender = engine::sender_of(whole);
  for (size_t i = view.size(); i-- > 0;) {
    if (view[i].state == CopyState::continued && view.is_current(i) && !is_answer(view[i]) &&
        is_within(view[i], selection.suffix) && !scope.has(whole.copies[i].component, sender)) {
      return i;
    }
  }
  return principal;
}

ApiResponse refuse_reading(const ApiRequest& request) {
  return error_response(
      403, fmt::format("the message belongs to a locker where the user {} lacks read_messages", request.user->name));
}

template <typename Show>
ApiResponse show_message(const Services& services, const ApiRequest& request, engine::ReadDepth depth,
                         const Show& show) {
  const Result<engine::CopySelection, ApiResponse> selection = selection_of(request);
  if (!selection) return selection.error();
  const std::optional<Message> message = services.reader().find(selection->id, depth);
  if (!message || !principal_of(CopyTree(*message), *selection)) return no_such_message(request);
  const auto graph = services.control.graph();
  const engine::Actor actor = actor_of(*request.user, *graph);
  const MessageJson shown(*message, *graph, actor);
  const std::optional<size_t> principal = principal_of(shown.tree(), *selection);
  if (!principal) return refuse_reading(request);
  return show(shown, prefer_copy_that_left(*principal, shown.tree(), *message, actor.readable, *selection), *selection);
}

// Describes an action for the log, and so quotes no body or property value.
std::string particulars_of(const engine::Action& action) {
  std::string text = action.to.empty() ? "" : " to " + action.to;
  if (action.body) text += ", body";
  if (action.target) text += ", target at " + action.target_origin;
  if (!action.set_properties.empty() || !action.remove_properties.empty()) text += ", properties";
  return text;
}

ApiResponse refuse_action(const ApiRequest& request, const engine::ActionResult& result) {
  using Kind = engine::ActionResult::Kind;
  if (result.kind == Kind::not_found) return no_such_message(request);
  const int status = result.kind == Kind::wrong_state   ? 409
                     : result.kind == Kind::forbidden   ? 403
                     : result.kind == Kind::changed     ? 412
                     : result.kind == Kind::unavailable ? 503
                                                        : 400;
  return error_response(status, mask_userinfo(result.reason));
}

}  // namespace

ApiResponse search_messages(const Services& services, const ApiRequest& request) {
  Result<SearchRequest> search = read_search(request.parameters);
  if (!search) return error_response(400, search.error().message);
  const auto graph = services.control.graph();
  const engine::Actor actor = actor_of(*request.user, *graph);
  bind_filter(search->filter, *graph, actor.readable);
  const auto page = services.reader().search(search->filter, search->cursor, search->limit, kSearchTimeBudget);
  if (!page) return error_response(400, page.error().message);
  Json items = Json::array();
  std::vector<MessageId> listed;
  for (const Message& message : page->messages) {
    const MessageJson shown(message, *graph, actor);
    const std::vector<size_t> selected = engine::select_copies(search->filter, shown.tree());
    if (selected.empty()) continue;
    items.push_back(shown.item(selected));
    listed.push_back(message.root().id);
  }
  ApiResponse response = list_response(std::move(items), page->next);
  response.listed = std::move(listed);
  return response;
}

ApiResponse get_message(const Services& services, const ApiRequest& request) {
  return show_message(services, request, engine::ReadDepth::without_bodies,
                      [](const MessageJson& shown, size_t principal, const engine::CopySelection& selection) {
                        Json detail = shown.detail(principal, selection);
                        const std::string etag = detail.at("etag");
                        ApiResponse response = data_response(std::move(detail));
                        response.headers += fmt::format("ETag: {}\r\n", etag);
                        return response;
                      });
}

ApiResponse list_steps(const Services& services, const ApiRequest& request) {
  return show_message(
      services, request, engine::ReadDepth::whole,
      [](const MessageJson& shown, size_t principal, const auto&) { return data_response(shown.steps(principal)); });
}

ApiResponse get_body(const Services& services, const ApiRequest& request) {
  constexpr std::string_view kTruths[] = {"false", "true"};
  const Result<size_t> original = read_choice("original", query_value(request, "original").value_or("false"), kTruths);
  if (!original) return error_response(400, original.error().message);
  return show_message(
      services, request, engine::ReadDepth::whole, [&](const MessageJson& shown, size_t principal, const auto&) {
        const Copy& copy = shown.tree()[*original == 1 ? 0 : principal];
        if (copy.state == CopyState::deleted) {
          return error_response(
              404, "the body that arrived has been deleted, or belongs to a locker that the user may not read");
        }
        // The body is never served with the sender's own type: a browser would run a stored page with this listener's
        // origin.
        std::string headers = "Content-Type: application/octet-stream\r\n";
        if (const std::string_view type = content_type_of(copy); !type.empty())
          headers += fmt::format("X-SAFE-Content-Type: {}\r\n", printable(type));
        if (copy.damaged) headers += "X-SAFE-Damaged: true\r\n";
        return ApiResponse{200, std::move(headers), copy.content->body};
      });
}

ApiResponse act_on_message(const Services& services, const ApiRequest& request, engine::Action::Kind kind) {
  Result<engine::CopySelection, ApiResponse> selection = selection_of(request);
  if (!selection) return selection.error();
  if (request.if_match) selection->etag = etag_in(*request.if_match);
  auto action = read_action(kind, request.body, *request.policy);
  if (!action) return refuse_body(action.error());
  const auto graph = services.control.graph();
  if (const auto refusal = refuse_redirect(*graph, *request.user, *action)) return *refusal;
  action->actor = actor_of(*request.user, *graph);

  const engine::ActionResult result = services.control.apply(*action, {&*selection, 1}).front();
  if (result.kind != engine::ActionResult::Kind::done) return refuse_action(request, result);
  const std::string id = selection->id.text() + selection->suffix;
  log::info("admin: {} {}{}, by {}", action_name(kind), id, particulars_of(*action), request.user->name);
  QueuedLanes waiting;
  waiting.add(result);
  Json notices =
      notices_about(waiting, services.control, engine::either_of(action->actor.readable, action->actor.modifiable));
  if (!result.reason.empty()) notices.push_back(result.reason);
  return data_response({{"id", id},
                        {"action", action_name(kind)},
                        {"copies", result.copies},
                        {"queued", result.queued.size()},
                        {"notices", std::move(notices)}});
}

}  // namespace safegate::admin
