#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "store/transaction.h"

// The pauses of destinations and flows, in the `meta` table. There may be very many, so they are not kept in memory as
// the components' rows are. Call these on the thread that owns the transaction.
namespace safegate::store {

struct Pause {
  bool is_paused = false;
  // Stores may disagree on a pause, and the latest is right.
  Instant changed;
};

// Returns the key and the value of a pause's row.
std::pair<std::string, std::string> pause_row(std::string_view name, Pause pause);
void scan_pauses(const Transaction& txn, const std::function<void(std::string_view name, Pause pause)>& visit);
// Writes some rows again, from the key `from` on, and returns the key at which to go on next time.
std::string rewrite_pauses(Transaction& txn, const std::string& from);

}  // namespace safegate::store
