#pragma once

#include <string_view>

#include "base/units.h"
#include "http/framer.h"
#include "http/messages.h"

namespace safegate::http {

// Makes one response of a connection's bytes, passing over interim ones.
class ResponseParser {
 public:
  static constexpr uint64_t kMaxHead = 64 * kKiB;
  // So much of a body is read past what is kept, in the hope of using the connection again.
  static constexpr uint64_t kMaxDiscarded = 64 * kKiB;

  struct Expectation {
    bool answers_head = false;
    bool keep_headers = false;
    size_t keep_body = 0;
  };
  enum class Step { more, complete, malformed };

  void restart(Expectation expectation);

  // After any step but `more`, only restart may follow.
  Step feed(std::string_view input);
  // Says whether the end of the stream completes the response.
  bool complete_at_close() const { return response_.status != 0 && framer_.ends_at_close(); }

  Response& response() { return response_; }
  // Whether the next bytes on this connection can only be the answer to another request.
  bool reusable() const { return reusable_; }
  std::string_view fault() const { return fault_; }  // static text

 private:
  Step take_head(bool bytes_follow);
  bool take_data(std::string_view data);
  Step refuse(std::string_view fault);

  Framer framer_{Framer::Kind::response, kMaxHead};
  Expectation expectation_;
  Response response_;
  uint64_t discarded_ = 0;
  unsigned interim_responses_ = 0;
  bool reusable_ = false;
  std::string_view fault_;
};

}  // namespace safegate::http
