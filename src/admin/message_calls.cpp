// The calls that read and change messages, one at a time or as jobs.
#include <nlohmann/json.hpp>

#include "admin/access.h"
#include "admin/call.h"
#include "admin/masking.h"
#include "admin/message_json.h"
#include "admin/orders.h"
#include "admin/query.h"
#include "base/log.h"

namespace safegate::admin {
namespace {

// It leaves time to write the answer within the second.
constexpr Duration kSearchPatience = 750ms;

std::optional<engine::Subject> subject_named(std::string_view text) {
  const std::optional<MessageId> id = MessageId::parse(text);
  if (!id) return std::nullopt;
  return engine::Subject{*id, to_lower(text.substr(MessageId::kTextSize))};
}

Answer no_such_message(const Call& call) {
  if (const auto id = MessageId::parse(call.subject); id && id->of_cluster()) {
    return error_answer(404, fmt::format("no node has the message {}: it waits in the broker, where it can only be "
                                         "cancelled; or the id is wrong, or it was deleted or has left the history",
                                         in_quotes(call.subject)));
  }
  return error_answer(404,
                      fmt::format("there is no message {}: the id is wrong, or the message was deleted or has left "
                                  "the history",
                                  in_quotes(call.subject)));
}

Answer not_the_users(const Call& call, Rights needed) {
  return error_answer(403, fmt::format("the message belongs to a locker where the user {} lacks {}", call.user->name,
                                       names_of(needed)));
}

template <typename Show>
Answer show_message(const Services& services, const Call& call, engine::Depth depth, const Show& show) {
  const std::optional<engine::Subject> subject = subject_named(call.subject);
  const std::optional<Message> message = subject ? services.archive().find(subject->id, depth) : std::nullopt;
  const Copy* principal = message ? message->principal(subject->suffix) : nullptr;
  if (principal == nullptr) return no_such_message(call);
  if (!may_read(*call.user, *services.control.graph(), *message)) return not_the_users(call, kReadMessages);
  return show(*message, *principal);
}

Answer refuse_order(const BadOrder& fault) { return error_answer(fault.denied ? 403 : 400, fault.message); }

// Checked here so that a job fails at once, and not for each of its messages.
std::optional<Answer> refuse_redirect(const config::Graph& graph, const User& user, const engine::Action& action) {
  if (action.kind != engine::Action::Kind::redirect) return std::nullopt;
  const config::Component* to = graph.find(action.to);
  if (to != nullptr && to->role == config::Role::output && to->duty != config::Duty::chooser) {
    return refuse_in(user, kModifyMessages, to->state.locker);
  }
  std::vector<std::string_view> outputs = components_open_to(user, kModifyMessages, graph);
  std::erase_if(outputs, [&](std::string_view name) { return graph.find(name)->role != config::Role::output; });
  return error_answer(400, unknown_name("output", action.to, outputs).message);
}

// For the log, so it names no value.
std::string particulars_of(const engine::Action& action) {
  std::string text = action.to.empty() ? "" : " to " + action.to;
  if (action.body) text += ", body";
  if (action.target) text += ", target at " + action.target_origin;
  if (!action.set_properties.empty() || !action.remove_properties.empty()) text += ", properties";
  return text;
}

Json job_json(const JobProgress& job) {
  return {{"id", job.id},
          {"action", action_name(job.action)},
          {"state", job.ended ? "done" : "running"},
          {"user", job.user},
          {"cancelled", job.cancelled},
          {"matched", job.matched},
          {"done", job.done},
          {"failed", job.failed},
          {"last_error", job.last_error.empty() ? Json() : Json(mask_userinfo(job.last_error))},
          {"started_at", format_rfc3339(job.started)},
          {"ended_at", job.ended ? Json(format_rfc3339(*job.ended)) : Json()}};
}

bool is_callers(const JobProgress& job, const Call& call) {
  return call.user->is_superuser || job.user == call.user->name;
}

Answer job_answer(const Call& call, const std::optional<JobProgress>& job) {
  if (job && !is_callers(*job, call)) return error_answer(403, "the job is another user's");
  if (job) return data_answer(job_json(*job));
  return error_answer(404, fmt::format("there is no job {}: only the last {} since the gateway started are kept",
                                       in_quotes(call.subject), Jobs::kMostKept));
}

}  // namespace

Answer search_messages(const Services& services, const Call& call) {
  const Result<Search> search = read_search(call.parameters);
  if (!search) return error_answer(400, search.error().message);
  const auto page = search_as(*call.user, *services.control.graph(), services.archive(), search->filter, search->cursor,
                              search->limit, kSearchPatience);
  if (!page) return error_answer(400, page.error().message);
  Json items = Json::array();
  for (const Message& message : page->messages) items.push_back(message_summary(message, *message.principal()));
  return list_answer(std::move(items), page->next);
}

Answer get_message(const Services& services, const Call& call) {
  return show_message(services, call, engine::Depth::without_bodies, [](const Message& message, const Copy& principal) {
    return data_answer(message_detail(message, principal, Clock().read()));
  });
}

Answer get_body(const Services& services, const Call& call) {
  constexpr std::string_view kTruths[] = {"false", "true"};
  const Result<size_t> original =
      read_choice("original", call.parameters.empty() ? "false" : call.parameters.front().second, kTruths);
  if (!original) return error_answer(400, original.error().message);
  return show_message(services, call, engine::Depth::whole, [&](const Message& message, const Copy& principal) {
    const Copy& copy = *original == 1 ? message.root() : principal;
    // Never the sender's own type: a browser would run a stored page with this listener's origin.
    return Answer{
        200,
        fmt::format("Content-Type: application/octet-stream\r\n{}", copy.damaged ? "X-SAFE-Damaged: true\r\n" : ""),
        copy.content->body};
  });
}

Answer act_on_message(const Services& services, const Call& call, engine::Action::Kind kind) {
  const std::optional<engine::Subject> subject = subject_named(call.subject);
  if (!subject) return no_such_message(call);
  if (kind == engine::Action::Kind::remove && !subject->suffix.empty()) {
    return error_answer(400, "a message is deleted whole: give its id, " + subject->id.text() + ", and not a copy's");
  }
  const auto action = read_action(kind, call.body, *call.policy);
  if (!action) return refuse_order(action.error());
  const auto graph = services.control.graph();
  if (const auto refusal = refuse_redirect(*graph, *call.user, *action)) return *refusal;
  // Nothing says whose a message in the broker is.
  const bool may_cancel_any = kind == engine::Action::Kind::cancel && subject->id.of_cluster() &&
                              may_everywhere(*call.user, kModifyMessages, *graph);
  if (!call.user->is_superuser && !may_cancel_any) {
    const std::optional<Message> message = services.archive().find(subject->id, engine::Depth::without_bodies);
    if (!message || message->principal(subject->suffix) == nullptr) return no_such_message(call);
    if (!may_apply(*call.user, *graph, *action, *message, subject->suffix)) return not_the_users(call, kModifyMessages);
  }

  const engine::ActionResult result = services.control.apply(*action, {&*subject, 1}).front();
  switch (result.kind) {
    case engine::ActionResult::Kind::not_found:
      return no_such_message(call);
    case engine::ActionResult::Kind::wrong_state:
      return error_answer(409, mask_userinfo(result.reason));
    case engine::ActionResult::Kind::invalid:
      return error_answer(400, mask_userinfo(result.reason));
    case engine::ActionResult::Kind::unavailable:
      return error_answer(503, result.reason);
    case engine::ActionResult::Kind::done:
      break;
  }
  const std::string id = subject->id.text() + subject->suffix;
  log::info("admin: {} {}{}, by {}", action_name(kind), id, particulars_of(*action), call.user->name);
  return data_answer({{"id", id}, {"action", action_name(kind)}});
}

Answer start_job(const Services& services, const Call& call) {
  auto order = read_job_order(call.body, *call.policy);
  if (!order) return refuse_order(order.error());
  if (const auto refusal = refuse_redirect(*services.control.graph(), *call.user, order->action)) return *refusal;
  const std::optional<JobProgress> job = services.jobs.start(std::move(*order), call.user);
  if (!job) {
    return error_answer(
        409, fmt::format("{} jobs are running, which is the most: wait for one, or cancel it", Jobs::kMostRunning));
  }
  Answer answer = data_answer(job_json(*job), 202);
  answer.headers += fmt::format("Location: /api/jobs/{}\r\n", job->id);
  return answer;
}

Answer list_jobs(const Services& services, const Call& call) {
  Json items = Json::array();
  for (const JobProgress& job : services.jobs.list()) {
    if (is_callers(job, call)) items.push_back(job_json(job));
  }
  return list_answer(std::move(items));
}

Answer get_job(const Services& services, const Call& call) {
  return job_answer(call, services.jobs.find(to_lower(call.subject)));
}

Answer cancel_job(const Services& services, const Call& call) {
  const std::optional<JobProgress> job = services.jobs.find(to_lower(call.subject));
  if (!job || !is_callers(*job, call)) return job_answer(call, job);
  log::info("admin: cancel {}, by {}", job->id, call.user->name);
  return job_answer(call, services.jobs.cancel(job->id));
}

}  // namespace safegate::admin
