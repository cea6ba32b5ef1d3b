#pragma once

#include "store/retention.h"
#include "store/write_transaction.h"

// Erases the messages that a store is no longer to keep, a bounded number at a time. That leaves their records unused,
// for the Compactor to reclaim. Each function returns whether it has left work for another transaction. Only the
// committer may call.
namespace safegate::store {

bool keep_within_size(WriteTransaction& write_txn, const Retention& retention);
bool keep_within_age(WriteTransaction& write_txn, const Retention& retention);

// These two expire a replica's errors. The first returns the sequences of some that are due. With the second the
// message goes with its last error, unless it has been in a locker that has a longer history.
std::vector<uint64_t> find_expired_errors(WriteTransaction& write_txn, const Retention& retention);
void expire_error(WriteTransaction& write_txn, const LockerRetention* lockers, uint64_t sequence);

}  // namespace safegate::store
