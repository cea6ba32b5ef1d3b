#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace safegate {

// A message's id, which encodes where the message is stored, so that finding it needs no index. `run` is random for
// each start of the process, which makes ids unique across gateways and across restores from a backup. It is a plain
// value that any thread may use.
struct MessageId {
  static constexpr uint32_t kMaxStores = 4096;
  // The number of a store outside the data folder. A local store may keep such a message too, and finding it there
  // does take an index.
  static constexpr uint32_t kExternalStore = kMaxStores - 1;
  bool is_external() const { return store == kExternalStore; }

  // The text of an id is "safe-" and 31 hexadecimal digits.
  static constexpr size_t kTextSize = 36;
  void append_to(std::string& text) const;
  std::string text() const;

  // Parses a message's id, or a copy's, whose suffix begins with a dash and is ignored.
  static std::optional<MessageId> parse(std::string_view text);

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the zero in the generated comparisons for a pointer.
  auto operator<=>(const MessageId&) const = default;

  uint64_t run = 0;
  uint32_t store = 0;
  uint64_t sequence = 0;
};

}  // namespace safegate
