#pragma once

#include <cstdint>
#include <string_view>

#include "http/framer.h"
#include "http/messages.h"

namespace safegate::http {

struct RequestLimits {
  uint64_t max_head;
  uint64_t max_body;
};

// Parses a connection's bytes into requests. Its memory grows with the bytes that have arrived, or by reserve(), and
// not with the announced length. Owned by a ServerConnection; call only on its loop's thread.
class RequestParser {
 public:
  enum class Progress {
    more,
    head,      // request() has all but the body
    complete,  // take request(), then call restart
    // The remaining results are final: the connection's later bytes cannot be parsed.
    malformed,  // see fault
    head_too_large,
    body_too_large,
  };

  explicit RequestParser(RequestLimits limits);

  void restart(RequestLimits limits);

  // Takes bytes from the front of the input. After `head`, call it again even if the input is empty.
  Progress feed(std::string_view& input);

  // Checks the rest of the current request, but keeps none of it.
  void discard();

  Request& request() { return request_; }
  const HeadInfo& head_info() const { return framer_.head_info(); }
  std::string_view fault() const { return fault_; }
  const RequestLimits& limits() const { return limits_; }

  bool started() const { return framer_.started(); }
  bool discarding() const { return discarding_; }
  // The memory that the request takes.
  uint64_t buffered() const { return head_bytes() + net::allocated_by(request_.body); }
  net::BufferBudget::Demand demand() const;
  // Lets the request take this much memory in one step, which spares it the copies and the freed blocks of growing.
  void reserve(uint64_t bytes);
  void shrink() { request_.body.shrink_to_fit(); }

 private:
  Progress take_head();
  Progress refuse(std::string_view fault);
  void append_body(std::string_view data);
  uint64_t head_bytes() const {
    return framer_.allocated() + net::allocated_by(request_.target) + net::allocated_by(request_.headers);
  }
  uint64_t largest_body() const { return head_info().has_length ? head_info().length : limits_.max_body; }

  Framer framer_;
  RequestLimits limits_;
  Request request_;
  uint64_t body_bytes_ = 0;
  bool has_head_ = false;
  bool discarding_ = false;
  std::string_view fault_;
};

}  // namespace safegate::http
