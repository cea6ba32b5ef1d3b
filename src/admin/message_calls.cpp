// The calls that read and change messages, one at a time or as jobs.
#include <nlohmann/json.hpp>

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
  return error_answer(404,
                      fmt::format("there is no message {}: the id is wrong, or the message was deleted or has left "
                                  "the history",
                                  in_quotes(call.subject)));
}

template <typename Show>
Answer show_message(const Services& services, const Call& call, engine::Depth depth, const Show& show) {
  const std::optional<engine::Subject> subject = subject_named(call.subject);
  const std::optional<Message> message = subject ? services.archive.find(subject->id, depth) : std::nullopt;
  const Copy* principal = message ? message->principal(subject->suffix) : nullptr;
  return principal == nullptr ? no_such_message(call) : show(*message, *principal);
}

Answer refuse_order(const BadOrder& fault) { return error_answer(fault.denied ? 403 : 400, fault.message); }

// Checked here so that a job fails at once, and not for each of its messages.
Status check_redirect(const Services& services, const engine::Action& action) {
  if (action.kind != engine::Action::Kind::redirect) return Ok{};
  const auto graph = services.control.graph();
  std::vector<std::string_view> outputs;
  for (const auto& [name, component] : graph->components) {
    if (component.role == config::Role::output) outputs.emplace_back(name);
  }
  std::ranges::sort(outputs);
  if (std::ranges::binary_search(outputs, action.to)) return Ok{};
  return unknown_name("output", action.to, outputs);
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
          {"cancelled", job.cancelled},
          {"matched", job.matched},
          {"done", job.done},
          {"failed", job.failed},
          {"last_error", job.last_error.empty() ? Json() : Json(mask_userinfo(job.last_error))},
          {"started_at", format_rfc3339(job.started)},
          {"ended_at", job.ended ? Json(format_rfc3339(*job.ended)) : Json()}};
}

Answer job_answer(const Call& call, const std::optional<JobProgress>& job) {
  if (job) return data_answer(job_json(*job));
  return error_answer(404, fmt::format("there is no job {}: only the last {} since the gateway started are kept",
                                       in_quotes(call.subject), Jobs::kMostKept));
}

}  // namespace

Answer search_messages(const Services& services, const Call& call) {
  const Result<Search> search = read_search(call.parameters);
  if (!search) return error_answer(400, search.error().message);
  const auto page = services.archive.search(search->filter, search->cursor, search->limit, kSearchPatience);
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
  if (const Status known = check_redirect(services, *action); !known) return error_answer(400, known.error().message);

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
  log::info("admin: {} {}{}", action_name(kind), id, particulars_of(*action));
  return data_answer({{"id", id}, {"action", action_name(kind)}});
}

Answer start_job(const Services& services, const Call& call) {
  auto order = read_job_order(call.body, *call.policy);
  if (!order) return refuse_order(order.error());
  if (const Status known = check_redirect(services, order->action); !known) {
    return error_answer(400, known.error().message);
  }
  const std::optional<JobProgress> job = services.jobs.start(std::move(*order));
  if (!job) {
    return error_answer(
        409, fmt::format("{} jobs are running, which is the most: wait for one, or cancel it", Jobs::kMostRunning));
  }
  Answer answer = data_answer(job_json(*job), 202);
  answer.headers += fmt::format("Location: /api/jobs/{}\r\n", job->id);
  return answer;
}

Answer list_jobs(const Services& services, const Call&) {
  Json items = Json::array();
  for (const JobProgress& job : services.jobs.list()) items.push_back(job_json(job));
  return list_answer(std::move(items));
}

Answer get_job(const Services& services, const Call& call) {
  return job_answer(call, services.jobs.find(to_lower(call.subject)));
}

Answer cancel_job(const Services& services, const Call& call) {
  return job_answer(call, services.jobs.cancel(to_lower(call.subject)));
}

}  // namespace safegate::admin
