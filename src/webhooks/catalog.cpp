#include "webhooks/catalog.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "base/digest.h"
#include "base/log.h"
#include "store/codec.h"
#include "webhooks/api_error.h"
#include "webhooks/ids.h"
#include "webhooks/stored_form.h"

namespace safegate::webhooks {
namespace {

constexpr std::string_view kApplicationKind = "application", kEventTypeKind = "event-type", kTaskKind = "task";

std::string document_key(std::string_view kind, std::string_view input, std::string_view name) {
  return fmt::format("{}/{}/{}", kind, input, name);
}

bool is_of_kind(std::string_view key, std::string_view kind) {
  return key.starts_with(kind) && key.substr(kind.size()).starts_with('/');
}

// A uid may name a customer and keys are not sealed, so an alias is a digest.
std::string document_alias(std::string_view kind, std::string_view input, std::string_view name) {
  return "alias/" + encode_base64(store::bytes_of(sha256_of_list({kind, input, name})).substr(0, 18));
}

std::string application_key(std::string_view input, std::string_view id_or_uid) {
  return id_or_uid.starts_with(kApplicationPrefix) ? document_key(kApplicationKind, input, id_or_uid)
                                                   : document_alias(kApplicationKind, input, id_or_uid);
}

std::string creation_alias(std::string_view input, uint64_t creation_key) {
  return document_alias("creation", input, store::bytes_of(creation_key));
}

std::string task_key(std::string_view input, std::string_view subject, Task::Kind kind) {
  return document_key(kTaskKind, input, fmt::format("{}/{}", subject, static_cast<int>(kind)));
}

template <typename Value>
std::optional<Value> value_of_document(const store::Document& document) {
  std::optional<Value> value = document.damaged ? std::nullopt : decode_document<Value>(document.value);
  if (!value) log::error("the document {} is damaged; restore it from a backup, or delete it", printable(document.key));
  return value;
}

template <typename Value>
Stored<Value> read_stored(const store::DataFolder& folder, const std::string& key) {
  std::optional<store::Document> document = store::read_document(folder, key);
  if (!document) return {};
  std::optional<Value> value = value_of_document<Value>(*document);
  if (!value) throw ApiError(500, "What is stored under this name is damaged.");
  return {std::move(*value), std::move(*document)};
}

// A damaged document is left out, so that it does not hide the others.
template <typename Value>
std::vector<Stored<Value>> read_stored_page(const store::DataFolder& folder, const std::string& prefix,
                                            PageRequest page) {
  std::vector<Stored<Value>> values;
  for (size_t wanted = page.limit; wanted > 0; wanted = page.limit - values.size()) {
    std::vector<store::Document> documents = store::read_documents(folder, prefix, page.after, page.descending, wanted);
    for (store::Document& document : documents) {
      page.after = document.key.substr(prefix.size());
      if (auto value = value_of_document<Value>(document)) values.push_back({std::move(*value), std::move(document)});
    }
    if (documents.size() < wanted) break;
  }
  return values;
}

template <typename Value>
std::vector<Value> read_values(const store::DataFolder& folder, const std::string& prefix, const PageRequest& page) {
  std::vector<Value> values;
  for (Stored<Value>& each : read_stored_page<Value>(folder, prefix, page)) values.push_back(std::move(each.value));
  return values;
}

}  // namespace

ApiError not_stored(engine::CommitResult result) {
  return {503, result == engine::CommitResult::unavailable
                   ? "The broker has not confirmed the change, which may yet take effect. Make the call again."
                   : "The change was not stored: the disk is full, or storage.max_size is reached."};
}

void Catalog::on_changed(const std::string& key) {
  if (is_of_kind(key, kTaskKind)) deps_.on_task_changed(key);
  if (!is_of_kind(key, kApplicationKind)) return;
  const std::string_view name = std::string_view(key).substr(kApplicationKind.size() + 1);
  cache_.forget(name.substr(0, name.rfind('/')), name.substr(name.rfind('/') + 1));
}

ApplicationCache::Shared Catalog::load(std::string_view input, std::string_view id_or_uid) {
  if (ApplicationCache::Shared application = cache_.find(input, id_or_uid)) return application;
  const uint64_t generation = cache_.generation();
  Stored<Application> stored = read_application(input, id_or_uid);
  if (!stored.exists()) return nullptr;
  auto application = std::make_shared<const Application>(std::move(stored.value));
  cache_.add(input, application, stored.document.value.size(), generation);
  return application;
}

Stored<Application> Catalog::read_application(std::string_view input, std::string_view id_or_uid) const {
  return read_stored<Application>(deps_.folder, application_key(input, id_or_uid));
}

Stored<Application> Catalog::read_application_created_with(std::string_view input, uint64_t creation_key) const {
  return read_stored<Application>(deps_.folder, creation_alias(input, creation_key));
}

Stored<EventDefinition> Catalog::read_event_type(std::string_view input, std::string_view name) const {
  return read_stored<EventDefinition>(deps_.folder, document_key(kEventTypeKind, input, name));
}

Stored<Task> Catalog::read_task(std::string_view input, std::string_view subject, Task::Kind kind) const {
  return read_stored<Task>(deps_.folder, task_key(input, subject, kind));
}

Stored<Task> Catalog::read_task(std::string_view input, std::string_view id) const {
  return read_stored<Task>(deps_.folder, document_alias(kTaskKind, input, id));
}

Stored<Task> Catalog::read_task_at(const std::string& key) const { return read_stored<Task>(deps_.folder, key); }

std::vector<Application> Catalog::list_applications(std::string_view input, const PageRequest& page) const {
  return read_values<Application>(deps_.folder, document_key(kApplicationKind, input, ""), page);
}

std::vector<EventDefinition> Catalog::list_event_types(std::string_view input, const PageRequest& page) const {
  return read_values<EventDefinition>(deps_.folder, document_key(kEventTypeKind, input, ""), page);
}

void Catalog::each_task(const std::function<void(const Stored<Task>&)>& visit) const {
  const std::string prefix = fmt::format("{}/", kTaskKind);
  for (PageRequest page{.limit = 256};;) {
    const std::vector<Stored<Task>> tasks = read_stored_page<Task>(deps_.folder, prefix, page);
    if (tasks.empty()) return;
    for (const Stored<Task>& task : tasks) visit(task);
    page.after = tasks.back().document.key.substr(prefix.size());
  }
}

bool Catalog::write(std::string_view input, const Stored<Application>& application, engine::Mutation message) {
  const Application& value = application.value;
  store::Document document{application_key(input, value.id), {}, encode_document(value)};
  if (!value.uid.empty()) document.aliases.push_back(application_key(input, value.uid));
  if (value.creation_key != 0) document.aliases.push_back(creation_alias(input, value.creation_key));
  return replace(application.document, std::move(document), std::move(message));
}

bool Catalog::write(std::string_view input, const Stored<EventDefinition>& event_type) {
  const EventDefinition& value = event_type.value;
  return replace(event_type.document, {{document_key(kEventTypeKind, input, value.name), {}, encode_document(value)}},
                 {});
}

bool Catalog::write(const Stored<Task>& task) {
  const Task& value = task.value;
  return replace(task.document,
                 {{task_key(value.input, value.subject(), value.kind),
                   {document_alias(kTaskKind, value.input, value.id)},
                   encode_document(value)}},
                 {});
}

std::optional<std::string> Catalog::erase_application(std::string_view input, std::string_view id_or_uid) {
  while (const std::optional<store::Document> document =
             store::read_document(deps_.folder, application_key(input, id_or_uid))) {
    if (erase(*document)) return document->key.substr(document->key.rfind('/') + 1);
  }
  return std::nullopt;
}

// A full store still takes changes to what it has, such as a secret that has leaked, and tasks, which may free room.
bool Catalog::replace(const store::Document& before, std::optional<store::Document> after, engine::Mutation mutation) {
  constexpr size_t kGrowthWhenFull = 512;
  const std::string key = after ? after->key : before.key;
  const bool grows = after && !is_of_kind(key, kTaskKind) &&
                     (before.version == 0 || after->value.size() > before.value.size() + kGrowthWhenFull);
  engine::CommitResult result = engine::CommitResult::full;
  if (!grows || !deps_.is_full()) {
    if (!mutation.copy) {
      mutation = {.kind = engine::Mutation::Kind::custom,
                  .copy = std::make_unique<Copy>(Copy{.state = CopyState::finished})};
    }
    mutation.copy->id.store = store::kDocumentStore;
    mutation.operation = store::replace_document(before, std::move(after));
    std::vector<engine::Mutation> mutations;
    mutations.push_back(std::move(mutation));
    result = deps_.commit(std::move(mutations)).front();
  }
  if (result != engine::CommitResult::stored && result != engine::CommitResult::conflict) throw not_stored(result);
  on_changed(key);
  if (result == engine::CommitResult::stored && is_of_kind(key, kApplicationKind)) deps_.await_peers();
  return result == engine::CommitResult::stored;
}

}  // namespace safegate::webhooks
