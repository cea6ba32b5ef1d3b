#include "http/response_parser.h"

#include "base/text.h"
#include "http/headers.h"

namespace safegate::http {
namespace {

constexpr unsigned kMaxInterimResponses = 100;
constexpr size_t kReasonOffset = std::string_view("HTTP/1.1 200").size();

}  // namespace

void ResponseParser::restart(Expectation expectation) {
  framer_.restart(kMaxHead);
  expectation_ = expectation;
  response_ = {};
  discarded_ = interim_responses_ = 0;
  reusable_ = false;
}

ResponseParser::Step ResponseParser::feed(std::string_view input) {
  for (;;) {
    switch (framer_.next(input)) {
      case Framer::Event::more:
        return Step::more;
      case Framer::Event::head:
        if (const Step step = take_head(!input.empty()); step != Step::more) return step;
        break;
      case Framer::Event::data:
        if (!take_data(framer_.data())) return Step::complete;
        break;
      case Framer::Event::end:
        reusable_ = framer_.facts().keep_alive && input.empty();
        return Step::complete;
      case Framer::Event::malformed:
        return refuse(framer_.fault());
      case Framer::Event::too_large:
        return refuse("its head or its trailers are over 64KiB");
    }
  }
}

ResponseParser::Step ResponseParser::take_head(bool bytes_follow) {
  const HeadFacts& facts = framer_.facts();
  if (facts.status < 100 || facts.status > 999 || framer_.start_line().size() < kReasonOffset) {
    return refuse("its status is not a number from 100 to 999");
  }
  if (facts.status == 101) return refuse("it switches protocols, which was not asked for");
  if (facts.status < 200) {
    framer_.restart(kMaxHead);
    return ++interim_responses_ > kMaxInterimResponses ? refuse("its interim responses do not end") : Step::more;
  }
  response_.status = facts.status;
  // llhttp lets control characters into a reason, which may become a property and so a header.
  if (const std::string_view reason = trim(framer_.start_line().substr(kReasonOffset)); is_header_value(reason)) {
    response_.reason = reason;
  }
  if (expectation_.keep_headers || facts.status == 429 || facts.status == 503) framer_.copy_headers(response_.headers);
  if (!expectation_.answers_head && facts.status != 204 && facts.status != 304) return Step::more;
  // A server that announces a body where there can be none may yet send it.
  reusable_ = facts.keep_alive && !facts.announces_body() && !bytes_follow;
  return Step::complete;
}

bool ResponseParser::take_data(std::string_view data) {
  const std::string_view kept = data.substr(0, expectation_.keep_body - response_.body.size());
  response_.body.append(kept);
  discarded_ += data.size() - kept.size();
  response_.truncated = discarded_ > 0;
  return discarded_ <= kMaxDiscarded;
}

ResponseParser::Step ResponseParser::refuse(std::string_view fault) {
  fault_ = fault;
  return Step::malformed;
}

}  // namespace safegate::http
