#include "webhooks/task_runner.h"

#include <thread>

#include "base/log.h"
#include "store/lists.h"
#include "webhooks/api_error.h"
#include "webhooks/ids.h"
#include "webhooks/message_changes.h"
#include "webhooks/message_properties.h"
#include "webhooks/service.h"
#include "webhooks/settings.h"

namespace safegate::webhooks {
namespace {

constexpr size_t kMessagesPerSlice = 256;
constexpr Duration kTaskKept = 24h, kTaskRest = 250ms;

ApiError no_room_for_task() { return {503, "The disk is full."}; }

}  // namespace

void TaskRunner::resume() {
  std::vector<Task> running;
  service_.catalog().each_task([&](const Stored<Task>& task) {
    if (task.value.is_running) running.push_back(task.value);
  });
  for (const Task& task : running) add(task);
}

// A task that is refused because the gateway is stopping goes on at the next start.
void TaskRunner::add(const Task& task) {
  std::ignore = thread_.submit([this, input = task.input, id = task.id] { run_slice(input, id); });
}

void TaskRunner::run_slice(const std::string& input, const std::string& id) {
  Stored<Task> task;
  try {
    task = service_.catalog().read_task(input, id);
    if (!task.exists() || !task.value.is_running) return;
    advance(task.value);
    task.value.updated = wall_now();
    if (!service_.catalog().write(task) || task.value.is_running) return add(task.value);
    forget_old_tasks();
  } catch (const ApiError& error) {
    if (!task.exists()) return;
    if (error.status() != 503) return log::error("task {} waits for the next start: {}", id, error.what());
    std::this_thread::sleep_for(kTaskRest);
    add(task.value);
  }
}

void TaskRunner::advance(Task& task) {
  const Service::Dependencies& deps = service_.deps();
  const std::shared_ptr<const config::Graph> graph = service_.environment()->graph;
  const config::Component* input = graph->find(task.input);
  const ApplicationCache::Shared application = service_.catalog().load(task.input, task.application);
  const Endpoint* endpoint = application ? application->find_endpoint(task.endpoint) : nullptr;
  if (settings_of(input) == nullptr || endpoint == nullptr || endpoint->disabled) {
    task.is_running = false;
    task.failure = "The endpoint has been disabled or deleted.";
    return;
  }

  const std::vector<store::ListEntry> entries = store::read_list(
      deps.folder,
      {list_of_messages(task.application), {task.done_time, task.done_store, task.done_sequence}, {task.until}, true},
      kMessagesPerSlice);
  std::vector<engine::CopySelection> failed;
  std::vector<engine::Mutation> missing;
  for (const store::ListEntry& entry : entries) {
    const std::optional<Message> message =
        store::read_listed_message(deps.folder, entry, engine::ReadDepth::without_bodies);
    if (!message) continue;
    const Webhook webhook(*message);
    if (!webhook.belongs_to(task.input, task.application) || webhook.is_expunged()) continue;
    const Properties& properties = webhook.original().properties;
    const Delivery* delivery = webhook.delivery_to(endpoint->id);
    if (delivery == nullptr && task.is_replay && property_of(properties, kEndpointProperty).empty() &&
        endpoint->wants(property_of(properties, kEventTypeProperty), property_list(properties, kChannelProperty))) {
      missing.push_back(
          add_delivery(*graph, *input, webhook, recipient_of(*application, *endpoint), task.user, Clock().read()));
    } else if (delivery != nullptr && !task.is_replay && delivery->status == DeliveryStatus::fail &&
               !delivery->has_succeeded && message->copies[delivery->copy].error_time < task.created) {
      failed.push_back(selection_of(webhook, *delivery));
    }
  }

  // The slice is repeated for the messages that have changed meanwhile.
  bool is_whole = true;
  for (const engine::ActionResult& result :
       deps.apply(resend_action({.status = DeliveryStatus::fail}, task.user), failed)) {
    if (result.kind == engine::ActionResult::Kind::unavailable) throw no_room_for_task();
    task.messages_sent += result.copies;
  }
  for (const engine::CommitResult result : deps.commit(std::move(missing))) {
    if (result == engine::CommitResult::full) throw no_room_for_task();
    task.messages_sent += result == engine::CommitResult::stored ? 1 : 0;
    is_whole &= result == engine::CommitResult::stored;
  }
  if (!is_whole) return;
  task.is_running = entries.size() == kMessagesPerSlice;
  if (!task.is_running) return;
  task.done_time = entries.back().time;
  task.done_store = entries.back().store;
  task.done_sequence = entries.back().sequence;
}

void TaskRunner::forget_old_tasks() {
  const WallTime time = wall_now();
  if (time - forgotten_at_ < 1h) return;
  forgotten_at_ = time;
  service_.catalog().each_task([&](const Stored<Task>& task) {
    if (service_.is_stopping() || task.value.is_running || time - task.value.updated < kTaskKept) return;
    service_.catalog().erase(task.document);
  });
}

}  // namespace safegate::webhooks
