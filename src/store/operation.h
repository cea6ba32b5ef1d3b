#pragma once

#include "engine/store.h"

namespace safegate::store {

class WriteTransaction;

// The local store's extension point: what a custom mutation does inside the write transaction, or an accept besides
// storing its message. The mutation owns it, and the store's committer thread calls it.
class LocalStoreOperation : public engine::StoreOperation {
 public:
  // A custom mutation's listener gets the result and the copy's id. An accept whose operation does not give `stored` is
  // a conflict. It runs again if the transaction is retried.
  virtual engine::CommitResult apply(WriteTransaction& write_txn, Copy& copy) const = 0;

  // The bytes that count against storage.max_size as a new message's do. If they do not fit, the operation is applied
  // all the same, and the store counts as full.
  virtual uint64_t room() const { return 0; }
};

// The mutation must have an operation.
inline const LocalStoreOperation& operation_of(const engine::Mutation& mutation) {
  return static_cast<const LocalStoreOperation&>(*mutation.operation);
}

}  // namespace safegate::store
