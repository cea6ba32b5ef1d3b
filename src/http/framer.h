#pragma once

#include <llhttp.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "net/buffer_budget.h"

namespace safegate::http {

// What a head says about its request.
struct HeadInfo {
  bool is_http_1_0 = false;
  bool keep_alive = false;
  bool chunked = false;
  bool has_length = false;
  uint64_t length = 0;
  unsigned hosts = 0;
  unsigned codings = 0;  // Transfer-Encoding headers
  bool other_coding = false;
  bool expects_continue = false;
  bool expects_other = false;
  bool untidy = false;  // some line is not exactly "Name: value"

  bool announces_body() const { return codings > 0 || length > 0; }
};

// Cuts a stream of bytes into HTTP requests. llhttp checks the grammar. This adds what llhttp lacks: limits, any
// method, and lines that end in CRLF and are not folded. Events and faults are the same however the bytes are split.
// Owned by a RequestParser; call only on its thread.
class Framer {
 public:
  enum class Event {
    more,       // all the input is used
    head,       // see start_line, copy_headers and head_info
    data,       // see data
    end,        // call restart before going on
    malformed,  // see fault; this and the next are final
    too_large,  // the head, or the chunk extensions and trailers together
  };

  explicit Framer(uint64_t max_head);
  Framer(const Framer&) = delete;
  Framer& operator=(const Framer&) = delete;

  // Forgets the current request, however much of it has been read.
  void restart(uint64_t max_head);

  // Takes bytes from the front of the input. Views stay valid until the next call, and as long as the input's bytes.
  Event next(std::string_view& input);

  bool started() const { return phase_ != Phase::head || !partial_head_.empty(); }
  size_t buffered() const { return partial_head_.size(); }
  uint64_t allocated() const { return net::allocated_by(partial_head_); }

  std::string_view start_line() const { return head_.substr(0, start_line_size_ - 2); }
  void copy_headers(std::string& block) const;
  const HeadInfo& head_info() const { return head_info_; }
  std::string_view data() const { return data_; }
  std::string_view fault() const { return fault_; }  // static text

 private:
  enum class Phase { head, counted, chunk_lines };

  static const llhttp_settings_t& callbacks();
  Event read_head(std::string_view& input);
  const char* check_line(std::string_view line);
  const char* check_start_line(std::string_view line);
  void note_header(std::string_view name, std::string_view value);
  Event read_data(std::string_view& input);
  Event read_chunk_line(std::string_view& input);
  bool head_parses(std::string_view text, size_t from);
  bool parses(std::string_view bytes);
  Event refuse(const char* fault);

  llhttp_t parser_;
  uint64_t max_head_ = 0;
  Phase phase_ = Phase::head;
  bool complete_ = false;
  bool in_method_ = true;
  HeadInfo head_info_;

  std::string partial_head_;  // used only if a head is split between inputs
  size_t line_start_ = 0;
  size_t start_line_size_ = 0;
  std::string_view head_;

  uint64_t data_left_ = 0;
  std::string_view data_;

  size_t chunk_line_size_ = 0;
  bool after_cr_ = false;
  bool in_trailers_ = false;
  uint64_t chunk_extras_ = 0;
  const char* fault_ = "";
};

}  // namespace safegate::http
