#include "app/shared_documents.h"

#include <algorithm>

#include "app/action_executor.h"
#include "store/document_mutations.h"

namespace safegate::app {
namespace {

constexpr std::string_view kAdminKeyPrefix = "admin/";

std::string key_in_store(const std::string& key) { return std::string(kAdminKeyPrefix) + key; }

admin::Documents::Document admin_document(store::Document stored) {
  return {stored.key.substr(kAdminKeyPrefix.size()), std::move(stored.value), stored.version};
}

}  // namespace

void SharedDocuments::note_changes(const std::vector<std::string>& keys) {
  const auto is_ours = [](const std::string& key) { return key.starts_with(kAdminKeyPrefix); };
  if (keys.empty() || std::ranges::any_of(keys, is_ours)) ++changes_;
}

admin::Documents::Document SharedDocuments::read(const std::string& key) const {
  std::optional<store::Document> stored = store::read_document(folder_, key_in_store(key));
  return stored && !stored->damaged ? admin_document(std::move(*stored)) : Document{key};
}

std::vector<admin::Documents::Document> SharedDocuments::read_all(const std::string& prefix) const {
  std::vector<Document> documents;
  for (store::Document& stored : store::read_documents(folder_, key_in_store(prefix), "", false, SIZE_MAX)) {
    if (!stored.damaged) documents.push_back(admin_document(std::move(stored)));
  }
  return documents;
}

bool SharedDocuments::replace(Document before, std::optional<std::string> value) {
  const std::string key = key_in_store(before.key);
  std::optional<store::Document> after;
  if (value) after = store::Document{.key = key, .value = std::move(*value)};
  const store::Document stored{key, {}, std::move(before.value), before.version};
  return executor_.commit(store::document_mutations(stored, std::move(after))).front() == engine::CommitResult::stored;
}

}  // namespace safegate::app
