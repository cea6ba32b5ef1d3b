#include "webhooks/endpoint_output.h"

#include <fmt/core.h>

#include "http/headers.h"
#include "http/webhook_signature.h"
#include "outputs/common/outcomes.h"
#include "outputs/http/http_attempt.h"
#include "webhooks/api_error.h"
#include "webhooks/deliveries.h"
#include "webhooks/events.h"
#include "webhooks/ids.h"
#include "webhooks/message_properties.h"
#include "webhooks/service.h"

namespace safegate::webhooks {
namespace {

using OutcomeKind = engine::Outcome::Kind;

engine::Outcome withheld(std::string reason) {
  return {.kind = OutcomeKind::message_error, .detail = std::move(reason), .was_withheld = true};
}

// The endpoint as it was when an attempt began.
struct AttemptNotes {
  ApplicationCache::Shared application;
  const Endpoint& endpoint;
  Instant began;
};

class EndpointOutput final : public outputs::HttpOutput {
 public:
  EndpointOutput(const config::Component& output, outputs::Context& context, Service& service)
      : HttpOutput(context),
        settings_(endpoint_settings_of(output)),
        has_events_(!output.on_reply.empty()),
        policy_(context.policy()->inputs.at(settings_.input)),
        service_(service) {}

  void send(engine::Attempt& attempt) override {
    const Copy& copy = attempt.copy();
    const std::string_view id = property_of(copy, kApplicationProperty);
    if (id.empty() || copy.content->arrival.input != settings_.input || !property_of(copy, kEventProperty).empty()) {
      return attempt.finish(withheld(fmt::format("The message is not a webhook of the input {}.", settings_.input)));
    }
    if (!property_of(copy, kExpungedProperty).empty())
      return attempt.finish(withheld("The payload has been expunged."));
    if (auto application = service_.catalog().cached(settings_.input, id))
      return send_to(attempt, std::move(application));
    const auto look_up = [this, &attempt, wanted = std::string(id)] {
      try {
        context_.loop().post(
            [this, &attempt, found = service_.catalog().load(settings_.input, wanted)] { send_to(attempt, found); });
      } catch (const ApiError&) {
        context_.loop().post([&attempt] {
          attempt.finish({.kind = OutcomeKind::connection_error, .detail = "The stored application is damaged."});
        });
      }
    };
    if (!service_.run(Service::Pool::messages, copy.owner.sender, look_up))
      attempt.finish({.kind = OutcomeKind::postponed});
  }

 private:
  void send_to(engine::Attempt& attempt, ApplicationCache::Shared application) {
    const Copy& copy = attempt.copy();
    const Endpoint* endpoint = application ? application->find_endpoint(copy.owner.flow) : nullptr;
    if (endpoint == nullptr) {
      engine::Outcome outcome =
          withheld(application ? "The endpoint has been deleted." : "The application does not exist.");
      // An application may be missing because its records are damaged. After a deletion, a task cancels the copy.
      outcome.discards = application != nullptr;
      return attempt.finish(std::move(outcome));
    }
    const Result<http::Url> url = context_.urls().parse(endpoint->url);
    if (endpoint->disabled || !url) {
      engine::Outcome outcome = withheld(url ? "The endpoint is disabled." : "The endpoint's URL cannot be used.");
      outcome.target = endpoint->url;
      if (has_events_) add_exhausted_event(outcome, copy, *application, *endpoint);
      return attempt.finish(std::move(outcome));
    }
    // The flow has its rate from its messages, which may be older than the endpoint's rate.
    if (const FlowLimits limits = limits_of(*application, *endpoint); limits != FlowLimits())
      service_.deps().limit_flow(copy.owner, limits);
    if (endpoint->origin != copy.destination)
      return attempt.finish({.kind = OutcomeKind::postponed, .moved_to = endpoint->origin});

    write_headers(copy, *endpoint, *url);
    // An endpoint is a customer's, who has no use for what the sender's tracing system keeps in tracestate.
    if (engine::AttemptTrace* trace = attempt.trace()) trace->tracestate.clear();
    outputs::trace_request(headers_, attempt, "POST", *url->origin);
    http::ClientRequest request = request_for("POST", *url, settings_.timeout, net::Purpose::target);
    request.headers = headers_;
    request.body = copy.content->body;
    request.may_release_body = true;
    request.keep_body = engine::kAnswerKept;
    request.policy = policy_;
    outputs::HttpAttempt& http_attempt = begin(attempt);
    http_attempt.notes = std::make_shared<AttemptNotes>(AttemptNotes{std::move(application), *endpoint, now()});
    context_.authenticated_client().send_without_credentials(std::move(request), http_attempt);
  }

  void write_headers(const Copy& copy, const Endpoint& endpoint, const http::Url& url) {
    const WallTime time = wall_now();
    keys_.clear();
    const auto add_key = [&](const std::string& secret) {
      if (Result<std::string> key = http::parse_signing_secret(secret)) keys_.push_back(std::move(*key));
    };
    add_key(endpoint.secret);
    for (const RetiredSecret& retired : endpoint.retired_secrets) {
      if (retired.expires > time) add_key(retired.secret);
    }
    signature_.clear();
    http::append_signature(signature_, http::SignatureScheme::standard(), public_id(copy.id), time, copy.content->body,
                           {keys_});

    headers_ = signature_;
    for (const http::Header& header : http::Headers(signature_)) {
      headers_.append("svix").append(header.line.substr(header.name.find('-')));
    }
    for (const auto& [name, value] : endpoint.headers) http::append_header(headers_, name, value);
    for (const http::Header& header : http::Headers(copy.content->headers)) {
      if (endpoint.headers.empty() || !http::find_header(headers_, header.name)) headers_ += header.line;
    }
    outputs::append_authorization(headers_, url);
    outputs::append_user_agent(headers_);
  }

  engine::Outcome judge(const outputs::HttpAttempt& http_attempt, http::Outcome&& result) override {
    const auto& notes = *static_cast<const AttemptNotes*>(http_attempt.notes.get());
    const Copy& copy = http_attempt.attempt->copy();
    const bool is_gone = result && result->status == 410;
    engine::Outcome outcome = !result                     ? outputs::outcome_of(result.error())
                              : result->status / 100 == 2 ? outputs::outcome_of(*result, OutcomeKind::sent)
                              : is_gone                   ? outputs::outcome_of(*result, OutcomeKind::message_error)
                                                          : outputs::outcome_of(*result, OutcomeKind::connection_error);
    // The customer reads the detail, which would otherwise say what a private name resolves to.
    if (outcome.cause == Cause::target_denied)
      outcome.detail = "The endpoint's address is not one that the gateway may send to.";
    outcome.target = notes.endpoint.url;
    outcome.took = now() - notes.began;
    if (outcome.kind == OutcomeKind::postponed && !outcome.timed_out) return outcome;

    const bool succeeded = outcome.kind == OutcomeKind::sent;
    if (!succeeded && has_events_) add_exhausted_event(outcome, copy, *notes.application, notes.endpoint);
    // A retry's success is always reported, since the report of its failure may not have been stored as it began.
    const bool is_news = succeeded
                             ? notes.endpoint.failing_since != WallTime() || copy.attempts > 0
                             : is_gone || EndpointMonitor::is_news(notes.endpoint, wall_now(), settings_.disable_after);
    if (is_news) {
      service_.monitor().report({settings_.input, notes.application->id, notes.endpoint.id, notes.endpoint.url,
                                 copy.owner.sender, wall_now(), succeeded, is_gone});
    }
    return outcome;
  }

  const EndpointOutputSettings& settings_;
  const bool has_events_;
  const net::AddressPolicy::Shared policy_;
  Service& service_;
  // These two are kept for their capacity.
  std::vector<std::string> keys_;
  std::string signature_;
};

}  // namespace

std::unique_ptr<engine::Output> open_endpoint_output(const config::Component& output, outputs::Context& context,
                                                     Service& service) {
  return std::make_unique<EndpointOutput>(output, context, service);
}

}  // namespace safegate::webhooks
