#include "webhooks/task_runner.h"

#include <thread>

#include "base/log.h"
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

}  // namespace

void TaskRunner::resume() {
  std::ignore = thread_.submit([this] {
    service_.catalog().each_task([this](const Stored<Task>& task) {
      if (task.value.is_running) add(task.document.key);
    });
  });
}

// A task that is refused because the gateway is stopping goes on at the next start.
void TaskRunner::add(const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (!queued_.insert(key).second) return;
  const bool is_queued = thread_.submit([this, key] {
    std::unique_lock taking(mutex_);
    queued_.erase(key);
    taking.unlock();
    run_slice(key);
  });
  if (!is_queued) queued_.erase(key);
}

void TaskRunner::cancel_for_deleted(const std::string& input, const std::string& application, const std::string& user) {
  for (;;) {
    Stored<Task> task = service_.catalog().read_task(input, application, Task::Kind::cancel);
    task.value = {.id = new_id(kTaskPrefix),
                  .input = input,
                  .application = application,
                  .user = user,
                  .kind = Task::Kind::cancel,
                  .until = WallTime::max(),
                  .created = wall_now()};
    if (service_.catalog().write(task)) return;
  }
}

// Each write of the task, whether it is stored or a conflict, adds the task again.
void TaskRunner::run_slice(const std::string& key) {
  try {
    Stored<Task> task = service_.catalog().read_task_at(key);
    if (!task.exists() || !task.value.is_running) return;
    if (!service_.deps().is_leader()) throw ApiError(503, "Another node runs the task.");
    // An unconfirmed change from the last try must have had its effect, or the slice would make it again.
    service_.catch_up();
    advance(task.value);
    task.value.updated = wall_now();
    const bool is_spent = !task.value.is_running && task.value.kind == Task::Kind::cancel;
    const bool is_stored = is_spent ? service_.catalog().erase(task.document) : service_.catalog().write(task);
    if (is_stored && !task.value.is_running) forget_old_tasks();
  } catch (const ApiError& error) {
    if (error.status() != 503) return log::error("{} waits for the next start: {}", key, error.what());
    std::this_thread::sleep_for(kTaskRest);
    add(key);
  }
}

void TaskRunner::advance(Task& task) {
  store::ListSlice slice =
      service_.deps().read_list({list_of_messages(task.application), task.from, task.until, true}, kMessagesPerSlice);
  std::vector<Message> messages;
  for (store::ListedCopy& each : slice.copies) {
    if (Webhook(each.message).belongs_to(task.input, task.application)) messages.push_back(std::move(each.message));
  }
  // The application is read last, so that an endpoint which is newer than it cannot look deleted.
  const Stored<Application> application = service_.catalog().read_application(task.input, task.application);
  if (task.kind == Task::Kind::cancel) {
    cancel_orphans(task, application.value, messages);
  } else if (!send_again(task, application.value, messages)) {
    return;
  }
  task.from = slice.period.until;
  task.is_running = task.from < task.until;
}

bool TaskRunner::send_again(Task& task, const Application& application, const std::vector<Message>& messages) {
  const std::shared_ptr<const config::Graph> graph = service_.environment()->graph;
  const config::Component* input = graph->find(task.input);
  const Endpoint* endpoint = application.find_endpoint(task.endpoint);
  if (settings_of(input) == nullptr || endpoint == nullptr || endpoint->disabled) {
    task.is_running = false;
    task.failure = "The endpoint has been disabled or deleted.";
    return false;
  }

  std::vector<engine::CopySelection> failed;
  std::vector<engine::Mutation> missing;
  for (const Message& message : messages) {
    const Webhook webhook(message);
    if (webhook.is_expunged()) continue;
    const Properties& properties = webhook.original().properties;
    const Delivery* delivery = webhook.delivery_to(endpoint->id);
    if (delivery == nullptr && task.kind == Task::Kind::replay && property_of(properties, kEndpointProperty).empty() &&
        endpoint->wants(property_of(properties, kEventTypeProperty), property_list(properties, kChannelProperty))) {
      missing.push_back(
          add_delivery(*graph, *input, webhook, recipient_of(application, *endpoint), task.user, Clock().read()));
    } else if (delivery != nullptr && task.kind == Task::Kind::recover && !delivery->has_succeeded) {
      const Copy& copy = message.copies[delivery->copy];
      if (copy.state == CopyState::error && copy.component == input->own_output && copy.error_time < task.created) {
        failed.push_back(selection_of(webhook, *delivery));
      }
    }
  }

  const Service::Dependencies& deps = service_.deps();
  for (const engine::ActionResult& result :
       deps.apply(resend_action({.status = DeliveryStatus::fail}, task.user), failed)) {
    if (result.kind == engine::ActionResult::Kind::unavailable) throw ApiError(503, result.reason);
    task.messages_sent += result.copies;
  }
  const std::vector<engine::CommitResult> results = service_.commit(std::move(missing));
  task.messages_sent += std::ranges::count(results, engine::CommitResult::stored);
  return std::ranges::count(results, engine::CommitResult::conflict) == 0;
}

void TaskRunner::cancel_orphans(const Task& task, const Application& application,
                                const std::vector<Message>& messages) {
  const std::shared_ptr<const config::Graph> graph = service_.environment()->graph;
  const config::Component* input = graph->find(task.input);
  std::vector<engine::CopySelection> orphans;
  for (const Message& message : messages) {
    engine::CopySelection selection{.id = message.root().id};
    for (size_t index = 0; input != nullptr && index < message.copies.size(); ++index) {
      const Copy& copy = message.copies[index];
      const bool is_delivery = is_unfinished(copy) && carries_payload(copy) && copy.component == input->own_output;
      if (is_delivery && application.find_endpoint(copy.owner.flow) == nullptr) selection.keys.push_back(index);
    }
    if (!selection.keys.empty()) orphans.push_back(std::move(selection));
  }
  const engine::Action cancel{.kind = engine::Action::Kind::cancel, .actor = {.user = task.user}};
  for (const engine::ActionResult& result : service_.deps().apply(cancel, orphans)) {
    if (result.kind == engine::ActionResult::Kind::unavailable) throw ApiError(503, result.reason);
  }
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
