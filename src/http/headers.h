#pragma once

#include <array>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A header block is one string of "Name: value\r\n" lines, in the order and case in which they came, with no blank line
// at its end. Every view here points into the block. Any thread may call.
namespace safegate::http {

struct Header {
  std::string_view name;
  std::string_view value;
  std::string_view line;  // with its CRLF
};

// Splits one line of a block. The value has no spaces around it.
Header split_header(std::string_view line);

// for (const Header& header : Headers(block))
class Headers {
 public:
  class Iterator {
   public:
    explicit Iterator(std::string_view block) : rest_(block) { ++*this; }

    const Header& operator*() const { return header_; }
    Iterator& operator++();
    bool operator==(std::default_sentinel_t) const { return header_.line.empty(); }

   private:
    std::string_view rest_;
    Header header_;
  };

  explicit Headers(std::string_view block) : block_(block) {}

  Iterator begin() const { return Iterator(block_); }
  std::default_sentinel_t end() const { return {}; }

 private:
  std::string_view block_;
};

// Returns the first value under that name, in any case.
std::optional<std::string_view> find_header(std::string_view block, std::string_view name);

// Reports whether a request with these headers has a body.
inline bool announces_body(std::string_view block) {
  return find_header(block, "Content-Length").value_or("0") != "0" || find_header(block, "Transfer-Encoding");
}

// Checks nothing: text from outside must first pass is_token() and is_header_value().
void append_header(std::string& block, std::string_view name, std::string_view value);

inline bool is_token_character(char c) {
  static constexpr std::array<bool, 256> kAllowed = [] {
    std::array<bool, 256> allowed{};
    for (size_t each = '!'; each <= '~'; ++each) allowed[each] = true;
    for (const char delimiter : std::string_view("\"(),/:;<=>?@[\\]{}")) allowed[delimiter] = false;
    return allowed;
  }();
  return kAllowed[static_cast<unsigned char>(c)];
}

bool is_token(std::string_view text);  // as a header's name or a method must be
bool is_header_value(std::string_view text);

// Connection, Keep-Alive, Proxy-Authenticate, Proxy-Authorization, Proxy-Connection, TE, Trailer, Transfer-Encoding and
// Upgrade.
bool is_hop_by_hop(std::string_view name);

// Tells which headers of a block stay behind when its message is sent on: the hop-by-hop ones, those that its
// Connection headers name, and Host, Content-Length and Expect. The block must outlive it.
class HopHeaders {
 public:
  explicit HopHeaders(std::string_view block);

  bool contains(std::string_view name) const;

 private:
  std::vector<std::string_view> named_;  // sorted
};

}  // namespace safegate::http
