#include "store/documents.h"

#include <algorithm>

#include "store/codec.h"
#include "store/data_folder.h"
#include "store/operation.h"
#include "store/snapshot.h"
#include "store/write_transaction.h"

namespace safegate::store {
namespace {

constexpr std::string_view kDocumentMethod = "document";

// The content record has no input. It has the key as its path, a line for each alias as its headers, and the value as
// its body.
std::shared_ptr<const Content> content_of_document(const Document& document) {
  Content content{.method = std::string(kDocumentMethod), .path = document.key, .body = document.value};
  for (const std::string& alias : document.aliases) content.headers.append(alias).append("\n");
  return std::make_shared<const Content>(std::move(content));
}

Document document_in_slot(const Transaction& txn, uint64_t sequence, std::string_view found_by) {
  Copy copy{.handle = {.content_owner = sequence}};
  Snapshot(txn).add_content(copy, engine::ReadDepth::whole);
  const Content& content = *copy.content;
  Document document{content.path, {}, content.body, sequence, copy.damaged};
  if (document.key.empty()) document.key = found_by;
  for (std::string_view rest = content.headers; rest.find('\n') != rest.npos;) {
    rest.remove_prefix(document.aliases.emplace_back(rest.substr(0, rest.find('\n'))).size() + 1);
  }
  return document;
}

// A row outlives its document if that was too damaged to give its aliases.
std::optional<Document> document_of_row(const Transaction& txn, const Row& row) {
  const auto sequence = from_bytes<uint64_t>(row.value);
  if (!read_slot(txn, sequence).is_document()) return std::nullopt;
  return document_in_slot(txn, sequence, row.key);
}

std::vector<std::string> names_of_document(const Document& document) {
  std::vector<std::string> names = document.aliases;
  names.push_back(document.key);
  return names;
}

}  // namespace

engine::CommitResult DocumentChange::apply(WriteTransaction& write_txn, Copy& /*copy*/) const {
  Transaction& txn = write_txn.txn();
  const uint64_t version = before.version;
  const std::vector<std::string> new_names = after ? names_of_document(*after) : std::vector<std::string>();
  const auto holder_of = [&](const std::string& name) -> uint64_t {
    const auto sequence = from_bytes<uint64_t>(txn.get(Table::documents, name).value_or(""));
    return sequence != 0 && write_txn.slot(sequence).is_document() ? sequence : 0;
  };
  const auto is_taken = [&](const std::string& name) { return holder_of(name) != 0 && holder_of(name) != version; };
  if ((version != 0 && !write_txn.slot(version).is_document()) || std::ranges::any_of(new_names, is_taken)) {
    return engine::CommitResult::conflict;
  }
  if (version != 0) {
    for (const std::string& name : names_of_document(before)) {
      if (holder_of(name) == version) txn.erase(Table::documents, name);
    }
    write_txn.erase_message(version);
  }
  if (!after) return engine::CommitResult::stored;
  const uint64_t sequence = write_txn.add_document(content_of_document(*after));
  for (const std::string& name : new_names) txn.put(Table::documents, name, bytes_of(sequence));
  return engine::CommitResult::stored;
}

std::optional<Document> read_document(const Transaction& txn, std::string_view key_or_alias) {
  const auto value = key_or_alias.size() > kMaxKeyBytes ? std::nullopt : txn.get(Table::documents, key_or_alias);
  return value ? document_of_row(txn, {key_or_alias, *value}) : std::nullopt;
}

std::optional<Document> read_document_in_slot(const Transaction& txn, uint64_t sequence) {
  return document_of_row(txn, {"", bytes_of(sequence)});
}

std::optional<Document> read_document(const DataFolder& folder, std::string_view key_or_alias) {
  return or_exit([&] { return read_document(Transaction(folder.store(kDocumentStore)), key_or_alias); });
}

Document read_document_or_new(const DataFolder& folder, std::string_view key) {
  return read_document(folder, key).value_or(Document{.key = std::string(key)});
}

std::vector<Document> read_documents(const DataFolder& folder, std::string_view prefix, std::string_view after,
                                     bool descending, size_t limit) {
  std::string from = std::string(prefix).append(after).substr(0, kMaxKeyBytes - 1);
  if (descending == after.empty()) from += descending ? '\xff' : '\0';
  return or_exit([&] {
    const Transaction txn(folder.store(kDocumentStore));
    Cursor cursor(txn, Table::documents);
    std::vector<Document> documents;
    for (auto row = descending ? cursor.before(from) : cursor.at_or_after(from);
         row && row->key.starts_with(prefix) && documents.size() < limit;
         row = descending ? cursor.previous() : cursor.next()) {
      if (std::optional<Document> document = document_of_row(txn, *row)) documents.push_back(std::move(*document));
    }
    return documents;
  });
}

std::unique_ptr<const engine::StoreOperation> replace_document(const Document& before, std::optional<Document> after) {
  return std::make_unique<DocumentChange>(before, std::move(after));
}

bool has_content_of_document(const Transaction& txn, uint64_t sequence) {
  Copy copy{.handle = {.content_owner = sequence}};
  Snapshot(txn).add_content(copy, engine::ReadDepth::without_bodies);
  return copy.content->arrival.input.empty() && copy.content->method == kDocumentMethod;
}

uint64_t index_document(Transaction& txn, uint64_t sequence) {
  const Document document = document_in_slot(txn, sequence, "");
  if (document.key.empty()) return 0;
  const auto earlier = from_bytes<uint64_t>(txn.get(Table::documents, document.key).value_or(""));
  for (const std::string& name : names_of_document(document)) txn.put(Table::documents, name, bytes_of(sequence));
  return earlier;
}

std::string document_names_of(const Transaction& txn, uint64_t sequence) {
  std::string names;
  Cursor cursor(txn, Table::documents);
  for (auto row = cursor.first(); row; row = cursor.next()) {
    if (from_bytes<uint64_t>(row->value) == sequence) names.append(names.empty() ? "" : " or ").append(row->key);
  }
  return names.empty() ? std::to_string(sequence) : names;
}

}  // namespace safegate::store
