#include "inputs/http_intake.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/digest.h"
#include "http/headers.h"
#include "inputs/control_headers.h"
#include "inputs/refusals.h"
#include "inputs/safe_headers.h"

namespace safegate::inputs {
namespace {

using Reason = engine::RefusalReason;

constexpr std::string_view kHttpSafePath = "/http-safe/in";
constexpr std::string_view kInputPrefix = "/in/";

std::string_view route_of(std::string_view target) {
  std::string_view path = http::path_of(target);
  if (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

bool is_probe(std::string_view route) { return route == "/healthz" || route == "/readyz"; }

bool is_for_input(std::string_view route) { return route == kHttpSafePath || route.starts_with(kInputPrefix); }

std::string_view bearer_token_of(const http::Request& request) {
  constexpr std::string_view kBearer = "Bearer ";
  const std::string_view authorization = http::find_header(request.headers, "Authorization").value_or("");
  return starts_with_ignoring_case(authorization, kBearer) ? trim(authorization.substr(kBearer.size())) : "";
}

// The answer is the same for every path, so that it tells nothing of the inputs.
http::Refusal refuse_stranger(const http::Request& request) {
  http::Refusal refusal{
      401, "WWW-Authenticate: X-SAFE-Token\r\n",
      "X-SAFE-Token is missing, or is not one of the gateway's ingress.tokens or a sender's token. An input with "
      "`verify` needs a signature by one of its secrets instead.\n"};
  if (request.certificate) {
    refusal.body += fmt::format(
        "The certificate has the names [{}]. One that names just one sender needs no token, and one that names a "
        "sender "
        "goes with no token but that sender's.\n",
        printable(fmt::format("{}", fmt::join(request.certificate->names, ", "))));
  }
  return refusal;
}

net::Denial judge_origin(const net::AddressPolicy& policy, const http::Origin& origin, net::Purpose purpose) {
  return origin.ip ? policy.judge_address(origin.host, {*origin.ip, origin.port}, purpose)
                   : policy.judge_host(origin.host, origin.port, purpose);
}

}  // namespace

HttpIntake::HttpIntake(Dependencies deps, InputApi* api)
    : deps_(std::move(deps)), api_(api), server_(deps_.loop, *this) {}

void HttpIntake::configure(const Settings& settings, std::shared_ptr<const config::Graph> graph,
                           std::shared_ptr<const net::AddressPolicy> policy) {
  callers_.clear();
  callers_by_certificate_.clear();
  for (const std::string& token : settings.tokens) callers_[token] = &anonymous_;
  for (const auto& [name, sender] : settings.senders) {
    Caller& caller = named_.try_emplace(name, *this).first->second;
    caller.sender = sender;
    caller.policy = net::policy_for(policy, name);
    for (const std::string& token : sender->tokens) callers_[token] = &caller;
    for (const std::string& certified : sender->certificate_names) callers_by_certificate_[certified] = &caller;
  }
  anonymous_.policy = std::move(policy);
  asks_for_token_ = settings.asks_for_token();
  dedup_window_ = settings.dedup_window;
  store_ = settings.store;
  graph_ = std::move(graph);
  http_safe_ = graph_->find(config::kHttpSafe);
  has_api_inputs_ = api_ != nullptr && std::ranges::any_of(graph_->components, [](const auto& each) {
                      return !each.second.own_output.empty();
                    });
  server_.configure(settings.server);
}

std::optional<http::Refusal> HttpIntake::on_head(const http::Request& request) {
  const std::string_view route = route_of(request.target);
  if (is_probe(route)) return std::nullopt;
  if (std::optional<http::Refusal> refusal = server_.refuse_without_certificate(request)) return refusal;
  if (const std::optional<ApiTarget> target = api_target_of(request)) return api_->on_head(*target, request);
  const config::Component* input = input_at(route);
  if (input == nullptr && has_api_inputs_ && callers_.contains(bearer_token_of(request))) {
    http::Refusal refusal{404, {}, "There is no such input. A webhooks input's API is below /in/NAME/api/v1."};
    api_->reword(refusal);
    count_refusal(nullptr, Reason::not_found);
    return refusal;
  }
  if (input != nullptr && is_verified_input(*input)) {
    const http::SignatureScheme& scheme = http_input_settings(*input)->verify->scheme;
    // Slack's test of the certificate has no signature, and only its body tells it from an event.
    if (scheme.kind == http::SignatureScheme::Kind::slack ||
        !http::ShownSignature::read(scheme, request.headers).signatures.empty()) {
      return std::nullopt;
    }
    return refuse_signature(request, scheme);
  }
  const Caller* caller = identify(request);
  std::optional<http::Refusal> refusal;
  if (const auto open = find_open_input(caller, input, request); !open) {
    refusal = open.error();
  } else {
    refusal = refuse_past_rate(caller->sender.get());
  }
  if (refusal) count_refusal(caller, reason_for(refusal->status));
  return refusal;
}

HttpIntake::Caller* HttpIntake::identify(const http::Request& request) {
  if (!asks_for_token_) return &anonymous_;
  return find_caller(http::find_header(request.headers, kTokenHeader).value_or(""), request.certificate.get());
}

HttpIntake::Caller* HttpIntake::find_caller(std::string_view token, const net::ClientCertificate* certificate) const {
  const auto found = callers_.find(token);
  Caller* by_token = found == callers_.end() || token.empty() ? nullptr : found->second;
  if (certificate == nullptr) return by_token;
  Caller* by_certificate = nullptr;
  bool names_several = false;
  for (const std::string& name : certificate->names) {
    const auto named = callers_by_certificate_.find(name);
    if (named == callers_by_certificate_.end()) continue;
    if (named->second == by_token) return by_token;
    names_several |= by_certificate != nullptr && by_certificate != named->second;
    by_certificate = named->second;
  }
  if (by_certificate == nullptr) return by_token;
  return token.empty() && !names_several ? by_certificate : nullptr;
}

std::optional<ApiTarget> HttpIntake::api_target_of(const http::Request& request) const {
  if (!has_api_inputs_ || !request.target.starts_with(kInputPrefix)) return std::nullopt;
  const std::string_view rest = route_of(std::string_view(request.target).substr(kInputPrefix.size()));
  const std::string_view name = rest.substr(0, rest.find('/'));
  const config::Component* input = graph_->find(name);
  if (input == nullptr || input->own_output.empty()) return std::nullopt;
  std::string_view token = bearer_token_of(request);
  if (token.empty()) token = http::find_header(request.headers, kTokenHeader).value_or("");
  const Caller* caller = find_caller(token, request.certificate.get());
  const bool is_known = caller != nullptr;
  return ApiTarget{graph_, *input, rest.substr(name.size()), token, is_known, (is_known ? *caller : anonymous_).sender};
}

void HttpIntake::reword(const http::Request& request, http::Refusal& refusal) {
  if (api_target_of(request)) api_->reword(refusal);
}

const config::Component* HttpIntake::input_at(std::string_view route) const {
  if (route == kHttpSafePath) return http_safe_;
  if (!route.starts_with(kInputPrefix)) return nullptr;
  route.remove_prefix(kInputPrefix.size());
  const config::Component* input =
      route.find('%') == route.npos ? graph_->find(route) : graph_->find(http::percent_decode(route));
  const bool is_http = input && input->role == config::Role::input && input->type == kHttpInputType;
  return is_http && input != http_safe_ ? input : nullptr;
}

// The token is checked before the input's name, so that a sender without one learns no names.
Result<const config::Component*, http::Refusal> HttpIntake::find_open_input(const Caller* caller,
                                                                            const config::Component* input,
                                                                            const http::Request& request) const {
  if (caller == nullptr && is_for_input(route_of(request.target))) return refuse_stranger(request);
  if (caller == nullptr || input == nullptr) {
    return http::Refusal{404, {}, "Nothing is here. Submit to /http-safe/in, or to /in/NAME for an http input.\n"};
  }
  if (auto refusal = refuse_foreign_input(caller->sender.get(), input->name)) return std::move(*refusal);
  if (deps_.is_stopped(input->name)) return refuse_stopped_input(input->name);
  return input;
}

void HttpIntake::on_request(http::Request&& request, http::RequestId request_id) {
  const std::string_view route = route_of(request.target);
  if (is_probe(route)) return answer_probe(route, request.method, request_id);
  if (const std::optional<ApiTarget> target = api_target_of(request)) {
    return api_->on_request(*target, std::move(request), server_, request_id);
  }
  // The token or the input may have been removed, or the input stopped, while the body arrived.
  const config::Component* input = input_at(route);
  const bool is_signed = input != nullptr && is_verified_input(*input);
  http::ShownSignature shown;
  if (is_signed && !admit_signed(*http_input_settings(*input), request, request_id, shown)) return;
  Caller* caller = is_signed ? &signing_ : identify(request);
  const auto refuse = [&](const http::Refusal& refusal) {
    count_refusal(caller, reason_for(refusal.status));
    server_.respond(request_id, refusal.status, refusal.headers, refusal.body);
  };
  const Result<const config::Component*, http::Refusal> open = find_open_input(caller, input, request);
  if (!open) return refuse(open.error());
  SubmitOptions submit_options;
  Result<std::shared_ptr<Content>, http::Refusal> content =
      read_message(*caller, **open, std::move(request), shown, submit_options);
  if (!content) return refuse(content.error());
  deps_.intake.accept(std::move(*content), std::move(submit_options.enqueue_options), *caller,
                      static_cast<uint64_t>(request_id));
}

bool HttpIntake::admit_signed(const HttpInputSettings& settings, const http::Request& request,
                              http::RequestId request_id, http::ShownSignature& shown) {
  const http::SignatureScheme& scheme = settings.verify->scheme;
  shown = http::ShownSignature::read(scheme, request.headers);
  if (is_certificate_check(scheme, request.body)) {
    server_.respond(request_id, 200);
  } else if (!shown.is_made_with(*settings.verify, request.body)) {
    const http::Refusal refusal = refuse_signature(request, scheme);
    server_.respond(request_id, refusal.status, refusal.headers, refusal.body);
  } else if (scheme.has_timestamp() && !shown.is_within(settings.tolerance, wall_now())) {
    count_refusal(nullptr, Reason::stale_signature);
    server_.respond(request_id, 401, {},
                    fmt::format("The signature's time is more than verify.tolerance ({}) from the gateway's clock.\n",
                                format_duration(settings.tolerance)));
  } else if (const std::optional<std::string> answer = answer_to_url_check(scheme, request.body)) {
    server_.respond(request_id, 200, {}, *answer);
  } else {
    return true;
  }
  return false;
}

http::Refusal HttpIntake::refuse_signature(const http::Request& request, const http::SignatureScheme& scheme) {
  count_refusal(nullptr, Reason::bad_signature);
  if (identify(request) == nullptr) return refuse_stranger(request);
  return {
      401,
      {},
      fmt::format("{} is missing, or was not made for this request with one of the input's secrets.\n", scheme.header)};
}

// The claim has no digest of the request, so a repeat whose bytes differ is still a repeat.
std::optional<engine::DedupClaim> HttpIntake::claim_event(const config::Component& input, const http::Request& request,
                                                          const http::ShownSignature& shown,
                                                          const engine::EnqueueOptions& options) const {
  const HttpInputSettings* settings = http_input_settings(input);
  if (settings == nullptr || !settings->dedups) return std::nullopt;
  const std::string id = settings->event_id ? settings->event_id->find_in(request) : std::string(shown.id);
  if (id.empty() && !settings->verify) return std::nullopt;
  const bool is_scoped_by_token = !settings->verify && options.owner.sender.empty();
  const std::string_view token =
      is_scoped_by_token ? http::find_header(request.headers, kTokenHeader).value_or("") : "";
  // What was signed stands in for a missing id, so a request cannot be replayed by removing its id. These lists differ
  // in length from each other, and from those of claim_for().
  const Digest key = id.empty()
                         ? sha256_of_list({input.name, std::string(shown.timestamp).append(".").append(request.body)})
                         : sha256_of_list({input.name, options.owner.sender, token, options.order_key, id});
  engine::DedupClaim claim{.window = settings->dedup_window.value_or(dedup_window_)};
  std::memcpy(claim.key.data(), key.data(), sizeof claim.key);
  return claim;
}

Result<std::shared_ptr<Content>, http::Refusal> HttpIntake::read_message(const Caller& caller,
                                                                         const config::Component& input,
                                                                         http::Request&& request,
                                                                         const http::ShownSignature& shown,
                                                                         SubmitOptions& submit_options) {
  const IntakeKind intake_kind = &input == http_safe_   ? IntakeKind::http_safe
                                 : &caller == &signing_ ? IntakeKind::verified_input
                                                        : IntakeKind::named_input;
  submit_options.input_names_flow = input.flow != nullptr;
  const NamedSender* sender = caller.sender.get();
  if (sender != nullptr) {
    submit_options.enqueue_options.owner.sender = sender->name;
    submit_options.enqueue_options.max_stored = sender->max_stored;
  }

  const HeaderDefaults no_defaults;
  auto content = std::make_shared<Content>();
  const Result<ChosenOrigins> origins = reader_.read(intake_kind, request.headers, *content, submit_options,
                                                     sender != nullptr ? sender->defaults : no_defaults);
  if (!origins) return http::Refusal{400, {}, origins.error().message};
  if (content->arrival.hops > graph_->max_sends) {
    return http::Refusal{
        508, {}, fmt::format("X-SAFE-Hops is past routing.max_sends ({}): this is a loop.\n", graph_->max_sends)};
  }
  if (origins->target) {
    if (const net::Denial denial = judge_origin(*caller.policy, *origins->target, net::Purpose::target)) {
      return http::Refusal{403, {}, fmt::format("X-SAFE-Target-URI is not allowed: {}.\n", *denial)};
    }
  }
  if (origins->callback) {
    if (const net::Denial denial = judge_origin(*caller.policy, *origins->callback, net::Purpose::callback)) {
      return http::Refusal{403, {}, fmt::format("X-SAFE-Callback-URI is not allowed: {}.\n", *denial)};
    }
  }
  if (submit_options.dedup_key.empty()) {
    submit_options.enqueue_options.dedup = claim_event(input, request, shown, submit_options.enqueue_options);
  }
  content->arrival.input = input.name;
  content->method = std::move(request.method);
  content->body = std::move(request.body);
  if (intake_kind != IntakeKind::http_safe) content->path = std::move(request.target);
  if (auto refusal = refuse_past_whole_quota(sender, *content)) return std::move(*refusal);
  if (!submit_options.dedup_key.empty()) {
    const std::string_view token = http::find_header(request.headers, kTokenHeader).value_or("");
    submit_options.enqueue_options.dedup = claim_for(submit_options, token, *content, dedup_window_);
  }
  return content;
}

void HttpIntake::answer_probe(std::string_view route, std::string_view method, http::RequestId request_id) {
  if (method != "GET" && method != "HEAD")
    return server_.respond(request_id, 405, "Allow: GET, HEAD\r\n", "Use GET.\n");
  const std::optional<std::string_view> why = route == "/readyz" ? deps_.readiness.why_not_ready() : std::nullopt;
  if (why) return server_.respond(request_id, 503, kComeBackSoon, fmt::format("{}\n", *why));
  server_.respond(request_id, 200, {}, "ok\n");
}

void HttpIntake::on_refused(int status) { count_refusal(nullptr, reason_for(status)); }

void HttpIntake::on_peer_refused(net::PeerRefusal reason) { count_refusal(nullptr, reason_for(reason)); }

void HttpIntake::count_refusal(const Caller* caller, Reason reason) {
  inputs::count_refusal(deps_.metrics, caller != nullptr ? caller->sender.get() : nullptr, reason);
}

void HttpIntake::answer_commit(const Caller& caller, http::RequestId request_id, engine::CommitResult commit_result,
                               const MessageId& id) {
  const auto refuse = [&](Reason reason, int status, std::string_view headers, std::string_view body) {
    count_refusal(&caller, reason);
    server_.respond(request_id, status, headers, body);
  };
  if (commit_result == engine::CommitResult::mismatch) {
    return refuse(Reason::bad_request, 422, {},
                  "X-SAFE-Dedup-Key was used within ingress.dedup_window for a request with another method, "
                  "target or body.\n");
  }
  if (const auto unstored = refuse_unstored(commit_result, store_, deps_.readiness)) {
    return refuse(unstored->reason, unstored->refusal.status, unstored->refusal.headers, unstored->refusal.body);
  }
  if (commit_result == engine::CommitResult::stored) deps_.metrics.accepted.add();
  send_answer(caller, request_id, id, {});
}

void HttpIntake::send_answer(const Caller& caller, http::RequestId request_id, const MessageId& id,
                             const engine::Answer& answer) {
  using enum engine::Answer::Kind;
  id.append_to(id_header_.assign("X-SAFE-Correlation-Id: "));
  id_header_.append("\r\n");
  // Slack and Shopify ask for 200, and every provider takes it.
  if (answer.kind == stored) return server_.respond(request_id, &caller == &signing_ ? 200 : 204, id_header_);

  const int status = status_of(answer);
  if (answer.kind != reply) {
    if (answer.status != 0) http::append_header(id_header_, "X-SAFE-Forward-Status", std::to_string(answer.status));
    if (answer.cause != Cause::none) http::append_header(id_header_, "X-SAFE-Forward-Cause", name_of(answer.cause));
  }
  if (!answer.content) return server_.respond(request_id, status, id_header_, why_no_reply(answer) + "\n");
  // The outcome of an http-safe message names the message itself.
  if (http::find_header(answer.content->headers, "X-SAFE-Correlation-Id")) id_header_.clear();
  server_.respond(request_id, status, id_header_.append(answer.content->headers), answer.content->body);
}

}  // namespace safegate::inputs
