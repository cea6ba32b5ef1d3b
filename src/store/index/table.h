#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The tables of a store's index. docs/storage.md gives their keys and values. Any thread may use what is here.
namespace safegate::store {

// The numbers are stored in the journal, so a new table goes at the end.
enum class Table : uint8_t {
  meta,
  segments,
  slots,
  lanes,
  queue,
  copy_groups,
  failures,
  order,
  order_positions,
  dedup,
  external_copies,
  history,
  tombstones,
  lane_names,
  wakeups,
  documents,
  lists,
  listings,
};

inline constexpr std::array kTableNames{
    "meta",       "segments",   "slots",           "lanes",     "queue",           "copy_groups",
    "failures",   "order",      "order_positions", "dedup",     "external_copies", "history",
    "tombstones", "lane_names", "wakeups",         "documents", "lists",           "listings"};
inline constexpr size_t kTables = kTableNames.size();
inline constexpr size_t kMaxKeyBytes = 511;

struct Row {
  std::string_view key;
  std::string_view value;
};

}  // namespace safegate::store
