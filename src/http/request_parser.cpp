#include "http/request_parser.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace safegate::http {
namespace {

std::string_view framing_fault(const HeadInfo& head_info) {
  if (head_info.hosts > 1) return "there is more than one Host header";
  if (head_info.hosts == 0 && !head_info.is_http_1_0) return "HTTP/1.1 needs a Host header";
  if (head_info.codings == 0) return {};
  if (head_info.is_http_1_0) return "HTTP/1.0 has no Transfer-Encoding";
  if (head_info.has_length) return "there is both a Content-Length and a Transfer-Encoding";
  if (head_info.codings > 1 || head_info.other_coding || !head_info.chunked)
    return "the only Transfer-Encoding is one chunked";
  return {};
}

// A client that takes the gateway for a proxy sends a whole URL (RFC 9112, section 3.2.2).
void assign_path_and_query(std::string& target, std::string_view text) {
  if (starts_with_ignoring_case(text, "http://") || starts_with_ignoring_case(text, "https://")) {
    text.remove_prefix(std::min(text.find_first_of("/?", text.find('/') + 2), text.size()));
    if (!text.starts_with('/')) target = "/";
  }
  target.append(text);
}

}  // namespace

RequestParser::RequestParser(RequestLimits limits) : framer_(limits.max_head), limits_(limits) {}

void RequestParser::restart(RequestLimits limits) {
  framer_.restart(limits.max_head);
  limits_ = limits;
  discard();
  body_bytes_ = 0;
  has_head_ = discarding_ = false;
}

// Assigning an empty request would keep the strings' capacity.
void RequestParser::discard() {
  const Request dropped = std::exchange(request_, {});
  discarding_ = true;
}

RequestParser::Progress RequestParser::feed(std::string_view& input) {
  for (;;) {
    switch (framer_.next(input)) {
      case Framer::Event::more:
        return Progress::more;
      case Framer::Event::head:
        return take_head();
      case Framer::Event::data:
        body_bytes_ += framer_.data().size();
        if (body_bytes_ > limits_.max_body) return Progress::body_too_large;
        if (!discarding_) append_body(framer_.data());
        break;
      case Framer::Event::end:
        if (head_info().chunked && request_.body.capacity() > 2 * body_bytes_) request_.body.shrink_to_fit();
        return Progress::complete;
      case Framer::Event::malformed:
        return refuse(framer_.fault());
      case Framer::Event::too_large:
        return Progress::head_too_large;
    }
  }
}

RequestParser::Progress RequestParser::take_head() {
  const std::string_view line = framer_.start_line();
  const size_t method_end = line.find(' ');
  request_.method = line.substr(0, method_end);
  // The target is read before any refusal, since a handler words its refusals by the path.
  const std::string_view target = trim(line.substr(method_end, line.rfind(' ') - method_end));
  assign_path_and_query(request_.target, target);
  if (const std::string_view fault = framing_fault(head_info()); !fault.empty()) return refuse(fault);
  if (head_info().length > limits_.max_body) return Progress::body_too_large;
  if (target.empty()) return refuse("the request line has no target");
  framer_.copy_headers(request_.headers);
  has_head_ = true;
  return Progress::head;
}

RequestParser::Progress RequestParser::refuse(std::string_view fault) {
  fault_ = fault;
  return Progress::malformed;
}

// The first piece of a large body gets no room to grow, since the request may have to wait with it.
void RequestParser::append_body(std::string_view data) {
  std::string& body = request_.body;
  if (body_bytes_ > body.capacity()) {
    const uint64_t doubled = std::min(2 * body_bytes_, largest_body());
    net::reserve_exactly(body, body.empty() && doubled < largest_body() ? body_bytes_ : doubled);
  }
  body.append(data);
}

void RequestParser::reserve(uint64_t bytes) {
  if (!has_head_ || discarding_ || bytes <= head_bytes()) return;
  net::reserve_exactly(request_.body, std::min(bytes - head_bytes(), largest_body()));
}

net::BufferBudget::Demand RequestParser::demand() const {
  if (discarding_) return {};
  if (!has_head_) return {framer_.buffered(), limits_.max_head + limits_.max_body};
  return {head_bytes() + body_bytes_, head_bytes() + largest_body(), head_info().has_length};
}

}  // namespace safegate::http
