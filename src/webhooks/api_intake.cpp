#include "webhooks/api_intake.h"

#include <fmt/core.h>

#include "base/units.h"
#include "http/headers.h"
#include "inputs/refusals.h"
#include "webhooks/api/calls.h"
#include "webhooks/api/routes.h"
#include "webhooks/deliveries.h"
#include "webhooks/portal_files.h"
#include "webhooks/service.h"

namespace safegate::webhooks {
namespace {

// Most answers hold a customer's data, and some a secret.
constexpr std::string_view kReplyHeaders =
    "Content-Type: application/json\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n";

// Calls that wait hold up the large requests of every sender, and anybody can claim to be a portal.
constexpr uint64_t kLargestPortalBody = 16 * kKiB;

// A portal's token is checked later, since that needs its application.
std::optional<http::Refusal> refuse_caller(const inputs::ApiTarget& target, const http::Request& request) {
  if (target.is_known) return inputs::refuse_foreign_input(target.sender.get(), target.input.name);
  if (PortalToken::parse(target.token)) {
    const uint64_t announced =
        parse_unsigned(http::find_header(request.headers, "Content-Length").value_or("")).value_or(0);
    if (std::max<uint64_t>(announced, request.body.size()) <= kLargestPortalBody) return std::nullopt;
    return http::Refusal{
        413, {}, fmt::format("A call from the portal has at most {}.", format_size(kLargestPortalBody))};
  }
  return http::Refusal{401, "WWW-Authenticate: Bearer\r\n",
                       "The header Authorization must be Bearer and a sender's token."};
}

}  // namespace

std::optional<http::Refusal> ApiIntake::on_head(const inputs::ApiTarget& target, const http::Request& request) {
  if (portal_file(request, target.path)) return std::nullopt;
  std::optional<http::Refusal> refusal = refuse_caller(target, request);
  if (!refusal) refusal = inputs::refuse_past_rate(target.sender.get());
  if (!refusal) return std::nullopt;
  inputs::count_refusal(deps_.metrics, target.sender.get(), inputs::reason_for(refusal->status));
  reword(*refusal);
  return refusal;
}

void ApiIntake::reword(http::Refusal& refusal) {
  refusal.headers += kReplyHeaders;
  refusal.body = ApiError(refusal.status, std::string(trim(refusal.body))).json();
}

void ApiIntake::on_request(const inputs::ApiTarget& target, http::Request&& request, http::Server& server,
                           http::RequestId request_id) {
  server_ = &server;
  if (const auto file = portal_file(request, target.path)) {
    return server.respond(request_id, 200, file->headers, file->body);
  }
  // The token may have been removed while the body arrived.
  if (std::optional<http::Refusal> refusal = refuse_caller(target, request)) {
    const engine::RefusalReason reason = inputs::reason_for(refusal->status);
    return refuse(request_id, std::move(*refusal), target.sender.get(), reason);
  }
  Call call{.service = service_, .graph = target.graph, .input = target.input, .sender = target.sender};
  try {
    const Route& route = find_route(request.method, target.path, call.arguments);
    std::string token(target.is_known ? "" : target.token);
    call.portal = PortalToken::parse(token);
    call.request = std::move(request);
    std::optional<Reply> reply =
        route.handle == create_message && !call.portal ? create_message_at_once(call) : std::nullopt;
    if (reply) return conclude(call, std::move(*reply), request_id);
    hand_over(route, std::make_shared<Call>(std::move(call)), std::move(token), request_id);
  } catch (const ApiError& error) {
    answer(request_id, {error.status(), error.json()}, target.sender.get());
  }
}

void ApiIntake::hand_over(const Route& route, std::shared_ptr<Call> call, std::string token,
                          http::RequestId request_id) {
  using enum Service::Pool;
  const Service::Pool pool = call->portal ? portal : route.handle == create_message ? messages : api;
  const std::string caller = call->portal ? call->portal->application : call->sender ? call->sender->name : "";
  const bool is_queued =
      service_.run(pool, caller, [this, &route, call = std::move(call), token = std::move(token), request_id] {
        deps_.loop.post([this, call, request_id, reply = run_call(route, *call, token)]() mutable {
          conclude(*call, std::move(reply), request_id);
        });
      });
  if (is_queued) return;
  throw service_.is_stopping() ? ApiError(503, "The gateway is stopping.")
                               : ApiError(429, "Too many calls are waiting. Try again in a moment.");
}

void ApiIntake::conclude(const Call& call, Reply reply, http::RequestId request_id) {
  const inputs::NamedSender* sender = call.sender.get();
  if (!reply.submission) return answer(request_id, reply, sender);
  auto& [content, options, echoes_payload] = *reply.submission;
  std::optional<http::Refusal> refusal = inputs::refuse_past_whole_quota(sender, *content);
  if (deps_.is_stopped(call.input.name)) refusal = inputs::refuse_stopped_input(call.input.name);
  if (refusal) {
    const engine::RefusalReason reason = inputs::reason_for(refusal->status);
    return refuse(request_id, std::move(*refusal), sender, reason);
  }
  submitted_.emplace(static_cast<uint64_t>(request_id),
                     Submitted{content, options.addressing, call.sender, echoes_payload});
  deps_.intake.accept(std::move(content), std::move(options), *this, static_cast<uint64_t>(request_id));
}

void ApiIntake::on_commit_result(uint64_t request_id, engine::CommitResult commit_result, const MessageId& id) {
  Submitted submitted = std::move(submitted_.extract(request_id).mapped());
  const http::RequestId request{request_id};
  const inputs::NamedSender* sender = submitted.sender.get();
  if (commit_result == engine::CommitResult::duplicate) return answer_repeat(std::move(submitted), id, request);
  if (commit_result == engine::CommitResult::mismatch) {
    return refuse(request, {409, {}, "The application has had a message with this eventId within the last day."},
                  sender, engine::RefusalReason::bad_request);
  }
  if (commit_result != engine::CommitResult::stored) {
    inputs::CountedRefusal unstored =
        *inputs::refuse_unstored(commit_result, service_.environment()->ingress.store, deps_.readiness);
    return refuse(request, std::move(unstored.refusal), sender, unstored.reason);
  }
  deps_.metrics.accepted.add();
  const Content& content = *submitted.content;
  server_->respond(request, 202, kJsonContentType,
                   message_json(id, submitted.addressing->properties, content,
                                submitted.echoes_payload ? std::string_view(content.body) : "{}"));
}

// The answer is the first call's, as far as its message is still stored.
void ApiIntake::answer_repeat(Submitted submitted, const MessageId& id, http::RequestId request_id) {
  const bool is_queued = service_.run(Service::Pool::api, "", [this, submitted = std::move(submitted), id, request_id] {
    const std::optional<Message> message = service_.deps().find(id, engine::ReadDepth::whole);
    const Copy* first = nullptr;
    for (size_t i = 0; message && first == nullptr && i < message->copies.size(); ++i) {
      if (carries_payload(message->copies[i])) first = &message->copies[i];
    }
    const Content& content = first != nullptr ? *first->content : *submitted.content;
    deps_.loop.post([this, request_id,
                     body = message_json(id, first != nullptr ? first->properties : submitted.addressing->properties,
                                         content, submitted.echoes_payload ? payload_json(content.body) : "{}")] {
      server_->respond(request_id, 202, kJsonContentType, body);
    });
  });
  if (!is_queued)
    refuse(request_id, {503, {}, "The gateway is stopping."}, nullptr, engine::RefusalReason::unavailable);
}

void ApiIntake::answer(http::RequestId request_id, const Reply& reply, const inputs::NamedSender* sender) {
  if (reply.status >= 400) inputs::count_refusal(deps_.metrics, sender, inputs::reason_for(reply.status));
  server_->respond(request_id, reply.status, reply.body.empty() ? "" : kReplyHeaders, reply.body);
}

void ApiIntake::refuse(http::RequestId request_id, http::Refusal refusal, const inputs::NamedSender* sender,
                       engine::RefusalReason reason) {
  inputs::count_refusal(deps_.metrics, sender, reason);
  reword(refusal);
  server_->respond(request_id, refusal.status, refusal.headers, refusal.body);
}

}  // namespace safegate::webhooks
