#include "outputs/courier.h"

#include "http/headers.h"
#include "http/webhook_signature.h"
#include "outputs/callback_sender.h"
#include "outputs/context.h"
#include "outputs/token_source.h"

namespace safegate::outputs {
namespace {

constexpr Duration kTokenTimeout = 10s;
constexpr size_t kLargestTokenAnswer = 64 * kKiB;

std::span<const std::string> own_signing_keys(const Copy& copy, net::Purpose purpose) {
  if (purpose == net::Purpose::callback || !copy.content->delivery) return {};
  return copy.content->delivery->signing_keys;
}

}  // namespace

// A request that needs a token: it waits for one, is sent, and after a 401 does both once more.
struct Courier::Errand final : http::Completion {
  Errand(Courier& owner, http::ClientRequest&& given, std::shared_ptr<TokenSource> tokens, http::Completion& told)
      : courier(owner), request(std::move(given)), source(std::move(tokens)), completion(told) {}

  void proceed() {
    net::Loop& loop = courier.context_.loop();
    const auto wake = [&loop, owner = &courier] { loop.post([owner] { owner->wake_errands(); }); };
    TokenSource::Advice advice = source->ask(now(), failures_seen, &courier, wake);
    if (advice.fetch) courier.fetch_token(source);
    if (advice.failure) return finish(std::move(*advice.failure));
    if (!advice.token) return loop.timers().set(timer, std::min(advice.ask_again, request.deadline));
    token = std::move(advice.token);
    const std::string block = headers + token->header;
    http::ClientRequest whole = request;
    whole.method = method;
    whole.target = target;
    whole.headers = block;
    courier.hand_over(std::move(whole), *this);
  }

  void on_timer() {
    if (now() < request.deadline) return proceed();
    finish(http::Failure{http::Failure::Kind::timeout,
                         "timed out waiting for an OAuth2 token from " + source->request().url.origin->text});
  }

  void done(http::Outcome&& outcome) override {
    const bool refused = outcome && outcome->status == 401;
    if (outcome && !refused) token->worked = true;
    if (!refused || std::exchange(resent, true) || !source->refuse(now(), *token)) return finish(std::move(outcome));
    failures_seen = source->failures();
    proceed();
  }

  void finish(http::Outcome&& outcome) {
    http::Completion& told = completion;
    courier.errands_.erase(place);
    told.done(std::move(outcome));
  }

  Courier& courier;
  http::ClientRequest request;
  std::shared_ptr<TokenSource> source;
  http::Completion& completion;
  std::list<Errand>::iterator place;
  // The request's own views do not last.
  std::string method{request.method}, target{request.target}, headers{request.headers};
  uint64_t failures_seen = source->failures();
  std::shared_ptr<const TokenSource::Token> token;
  bool resent = false;
  // Armed while it waits for a token.
  Timer timer{[this] { on_timer(); }};
};

struct Courier::Fetch final : http::Completion {
  Fetch(Courier& owner, std::shared_ptr<TokenSource> tokens) : courier(owner), source(std::move(tokens)) {}

  void done(http::Outcome&& outcome) override {
    source->finish_fetch(now(), outcome);
    courier.fetches_.erase(place);
  }

  Courier& courier;
  std::shared_ptr<TokenSource> source;
  std::list<Fetch>::iterator place;
};

Courier::Courier(Context& context) : context_(context), access_(std::make_shared<const AccessTable>()) {}

Courier::~Courier() = default;

void Courier::send(http::ClientRequest&& request, const Copy& copy, http::Completion& completion) {
  const Access& access = access_->of(request.origin->text);
  if (request.origin->tls) request.tls = access.tls;
  if (access.tokens || !access.headers.empty() || !access.signing_keys.empty() ||
      !own_signing_keys(copy, request.purpose).empty()) {
    write_headers(request, copy, access);
    request.headers = headers_;
  }
  if (!access.tokens) return hand_over(std::move(request), completion);
  Errand& errand = errands_.emplace_back(*this, std::move(request), access.tokens, completion);
  errand.place = std::prev(errands_.end());
  // From the loop, so that the completion is never called from in here.
  context_.loop().soon(errand.timer);
}

void Courier::write_headers(const http::ClientRequest& request, const Copy& copy, const Access& access) {
  const std::span<const std::string> own_keys = own_signing_keys(copy, request.purpose);
  const bool signs = !own_keys.empty() || !access.signing_keys.empty();
  headers_.clear();
  for (const http::Header& header : http::Headers(request.headers)) {
    const bool replaced = (signs && http::is_signature_header(header.name)) ||
                          (access.tokens && equal_ignoring_case(header.name, "Authorization")) ||
                          (!access.headers.empty() && http::find_header(access.headers, header.name));
    if (!replaced) headers_ += header.line;
  }
  headers_ += access.headers;
  if (!signs) return;
  id_.clear();
  copy.id.append_to(id_);
  http::append_signature(headers_, id_.append(copy.suffix), wall_now(), request.body, {own_keys, access.signing_keys});
}

void Courier::hand_over(http::ClientRequest&& request, http::Completion& completion) {
  if (request.purpose == net::Purpose::callback) return context_.callbacks().send(std::move(request), completion);
  context_.client().send(std::move(request), completion);
}

void Courier::fetch_token(const std::shared_ptr<TokenSource>& source) {
  Fetch& fetch = fetches_.emplace_front(*this, source);
  fetch.place = fetches_.begin();
  const TokenRequest& asked = source->request();
  context_.client().send({.origin = asked.url.origin,
                          .method = "POST",
                          .target = asked.url.target,
                          .headers = asked.headers,
                          .body = asked.body,
                          .deadline = now() + kTokenTimeout,
                          .keep_body = kLargestTokenAnswer,
                          .policy = context_.policy(),
                          .purpose = net::Purpose::configured,
                          .tls = access_->of(asked.url.origin->text).tls},
                         fetch);
}

void Courier::wake_errands() {
  for (Errand& errand : errands_) {
    if (errand.timer.armed()) context_.loop().soon(errand.timer);
  }
}

}  // namespace safegate::outputs
