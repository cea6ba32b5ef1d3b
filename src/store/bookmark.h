#pragma once

#include <string_view>

#include "store/transaction.h"

// The rows of the `meta` table that say how far a replica has followed its source. Call on the thread that owns the
// transaction.
namespace safegate::store {

// The source's owner writes this row. A store that is opened other than as a replica erases it, since that store then
// goes its own way.
inline constexpr std::string_view kBookmarkKey = "replica";
// A rebuild adds this row, since the bookmark that it has salvaged may be older than the records.
inline constexpr std::string_view kRebuiltKey = "replica/rebuilt";

inline bool has_bookmark(const Transaction& txn) { return txn.get(Table::meta, kBookmarkKey).has_value(); }

}  // namespace safegate::store
