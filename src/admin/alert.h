#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.h"

namespace safegate::admin {

// Something that needs an operator. There is at most one of a kind for each component, sender and node. It is a plain
// value that any thread may use.
struct Alert {
  enum class Kind : uint8_t { failed_queue, error_queue, backlog, stopped, storage, quota, polling, set_aside };
  enum class Level : uint8_t { warning, alarm };
  static constexpr std::array<std::string_view, 8> kNames = {"failed_queue", "error_queue", "backlog", "stopped",
                                                             "storage",      "quota",       "polling", "set_aside"};
  static constexpr std::array<std::string_view, 2> kLevelNames = {"warning", "alarm"};

  std::string_view name() const { return kNames[static_cast<size_t>(kind)]; }
  std::string_view level_name() const { return kLevelNames[static_cast<size_t>(level)]; }
  std::string_view state_name() const { return cleared ? "cleared" : "raised"; }
  bool has_subject_of(const Alert& other) const {
    return kind == other.kind && component == other.component && sender == other.sender && node == other.node;
  }

  Kind kind = Kind::failed_queue;
  // The component is empty if the alert is about the whole gateway, or about a quota.
  std::string component;
  Level level = Level::warning;
  bool cleared = false;
  // When the trouble began, which is before the alert did.
  WallTime since;
  std::string text;
  // The named sender whose quota or http-safe messages the alert is about, if there is one.
  std::string sender;
  // The node of a cluster whose storage the alert is about, if there is one.
  std::string node;
};

// The order in which alerts are listed: alarms first, and then the oldest.
inline bool is_listed_before(const Alert& a, const Alert& b) {
  return a.level != b.level ? a.level > b.level : a.since < b.since;
}

}  // namespace safegate::admin
