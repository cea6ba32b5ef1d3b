#include <fmt/core.h>

#include "webhooks/api/calls.h"
#include "webhooks/ids.h"
#include "webhooks/message_changes.h"
#include "webhooks/service.h"

namespace safegate::webhooks {
namespace {

using engine::CommitResult;

// Each resend adds a copy, and every reader of the message reads them all.
constexpr size_t kMostCopiesForResend = 1000;
// A message that is retried every few milliseconds can change between the reading and the commit again and again.
constexpr int kMostTries = 50;

ApiError keeps_changing() { return {409, "The message keeps changing. Try again."}; }

// Returns false if a copy has changed since it was read.
bool commit_all(const Call& call, std::vector<engine::Mutation> mutations) {
  const std::vector<CommitResult> results = call.service.commit(std::move(mutations));
  return std::ranges::count(results, CommitResult::conflict) == 0;
}

bool try_resending(const Call& call, const Application& application, const Endpoint& endpoint) {
  const Message message = find_message(call, application, engine::ReadDepth::without_bodies);
  const Webhook webhook(message);
  if (webhook.is_expunged()) throw ApiError(409, "The message's payload has been expunged.");
  if (message.copies.size() >= kMostCopiesForResend) throw ApiError(409, "The message has been resent too often.");
  const Delivery* delivery = webhook.delivery_to(endpoint.id);
  if (delivery == nullptr || delivery->is_redirected) {
    std::vector<engine::Mutation> mutations;
    mutations.push_back(add_delivery(*call.graph, call.input, webhook, recipient_of(application, endpoint), call.user(),
                                     Clock().read()));
    return commit_all(call, std::move(mutations));
  }
  const engine::CopySelection selection = selection_of(webhook, *delivery);
  const engine::ActionResult result =
      call.service.deps().apply(resend_action(*delivery, call.user()), {&selection, 1}).front();
  if (result.kind == engine::ActionResult::Kind::unavailable) throw ApiError(503, result.reason);
  return result.kind == engine::ActionResult::Kind::done;
}

std::string task_json(const Task& task) {
  return text_of({{"id", task.id},
                  {"task", task.kind == Task::Kind::replay ? "endpoint.replay" : "endpoint.recover"},
                  {"status", task.is_running        ? "running"
                             : task.failure.empty() ? "finished"
                                                    : "failed"},
                  {"data", {{"messagesSent", task.messages_sent}, {"error", or_null(task.failure)}}},
                  {"updatedAt", format_rfc3339(task.updated)}});
}

Reply start_task(const Call& call, Task::Kind kind) {
  const Fields body(call.request.body);
  const ApplicationCache::Shared application = call.application();
  const Endpoint& endpoint = ready_to_send(call, call.endpoint_of(*application));
  const WallTime time = wall_now();
  const WallTime since = *body.with("since").time("since"), until = body.time("until").value_or(time);
  if (until < since) throw body.invalid(body.has("until") ? "until" : "since", "The period ends before it begins.");
  const uint64_t key = call.idempotency_key();
  for (;;) {
    Stored<Task> task = call.service.catalog().read_task(call.input.name, endpoint.id, kind);
    if (repeats(key, task.value.creation_key, task.value.created)) return {202, task_json(task.value)};
    if (task.exists() && task.value.is_running)
      throw ApiError(409, fmt::format("The task {} is still doing this for the endpoint.", task.value.id));
    task.value = {.id = new_id(kTaskPrefix),
                  .input = call.input.name,
                  .application = application->id,
                  .endpoint = endpoint.id,
                  .user = call.user(),
                  .kind = kind,
                  .from = std::max(since, WallTime()),
                  .until = std::min(until + 1ms, time),
                  .created = time,
                  .updated = time,
                  .creation_key = key};
    if (call.service.catalog().write(task)) return {202, task_json(task.value)};
  }
}

}  // namespace

const Endpoint& ready_to_send(const Call& call, const Endpoint& endpoint) {
  if (endpoint.disabled) throw ApiError(409, "The endpoint is disabled. Enable it first.");
  close_breakers(call, endpoint.id);
  return endpoint;
}

Reply resend_message(const Call& call) {
  const ApplicationCache::Shared application = call.application();
  const Endpoint& endpoint = ready_to_send(call, call.endpoint_of(*application, 2));
  for (int tries = 0; tries < kMostTries; ++tries) {
    if (try_resending(call, *application, endpoint)) return {202, "{}"};
  }
  throw keeps_changing();
}

// It reads the message until no copy has the payload, since a resend may add one meanwhile.
Reply expunge_message(const Call& call) {
  const ApplicationCache::Shared application = call.application();
  const Message first = find_message(call, *application, engine::ReadDepth::without_bodies);
  for (int tries = 0; tries < kMostTries; ++tries) {
    const std::optional<Message> message = call.service.deps().find(first.root().id, engine::ReadDepth::without_bodies);
    if (!message) return {204};
    std::vector<engine::Mutation> mutations =
        expunge_payload(*call.graph, Webhook(*message), call.user(), Clock().read());
    if (mutations.empty()) return {204};
    commit_all(call, std::move(mutations));
  }
  throw keeps_changing();
}

Reply recover_messages(const Call& call) { return start_task(call, Task::Kind::recover); }

Reply replay_missing_messages(const Call& call) { return start_task(call, Task::Kind::replay); }

Reply get_task(const Call& call) {
  const Stored<Task> task = call.service.catalog().read_task(call.input.name, call.argument(0));
  if (!task.exists() || (call.portal && call.portal->application != task.value.application))
    throw ApiError::not_found("task (task_id)");
  return {200, task_json(task.value)};
}

}  // namespace safegate::webhooks
