#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/store.h"
#include "store/operation.h"

// Documents are values that last until they are replaced or erased, such as a webhook application. Each has a slot and
// records as a message has, so it is sealed, compacted, backed up and found by a rebuild in the same way. The
// `documents` table maps keys to slots. Any thread but a shard's may call.
namespace safegate::store {

class DataFolder;
class Transaction;

// Every folder has this store, whatever the number of shards.
inline constexpr uint32_t kDocumentStore = 0;

struct Document {
  // Keys and aliases share one table, are not sealed, and have no line break.
  std::string key;
  std::vector<std::string> aliases;
  std::string value;
  // The version is another one after each write. Zero stands for a document that does not exist.
  uint64_t version = 0;
  // The document's records failed their checksum, so only its version and the key that found it can be trusted.
  bool damaged = false;
};

// What replace_document() returns. The mutation owns it.
struct DocumentChange final : LocalStoreOperation {
  DocumentChange(Document old, std::optional<Document> replacement)
      : before(std::move(old)), after(std::move(replacement)) {}
  engine::CommitResult apply(WriteTransaction& write_txn, Copy& copy) const override;

  Document before;
  std::optional<Document> after;
};

std::optional<Document> read_document(const DataFolder& folder, std::string_view key_or_alias);
std::optional<Document> read_document(const Transaction& txn, std::string_view key_or_alias);
// If there is no such document, this returns one that has only the key, for a change to start from.
Document read_document_or_new(const DataFolder& folder, std::string_view key);
std::optional<Document> read_document_in_slot(const Transaction& txn, uint64_t sequence);

// Returns the documents whose keys have the prefix, in the order of their keys or against it. They begin past the key
// that is the prefix and `after`, unless that is empty.
std::vector<Document> read_documents(const DataFolder& folder, std::string_view prefix, std::string_view after,
                                     bool descending, size_t limit);

// Returns the operation that puts `after` in the place of `before`, or with nothing erases that. It is for a custom
// mutation or an accept in kDocumentStore. It is a conflict if `before` is not what is stored, or if another document
// has one of the new names.
std::unique_ptr<const engine::StoreOperation> replace_document(const Document& before, std::optional<Document> after);

// Tells a document from a message without its state record.
bool has_content_of_document(const Transaction& txn, uint64_t sequence);

// For a rebuild, adds the rows of the document in this slot. Returns the sequence of one that had its key, or zero.
uint64_t index_document(Transaction& txn, uint64_t sequence);

// Scans the table for the key and the aliases of the document in this slot, which it cannot tell apart.
std::string document_names_of(const Transaction& txn, uint64_t sequence);

}  // namespace safegate::store
