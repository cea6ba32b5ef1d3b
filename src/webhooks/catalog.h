#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/store.h"
#include "store/documents.h"
#include "webhooks/application_cache.h"
#include "webhooks/model.h"

namespace safegate::webhooks {

// A value as it was read, with what a write needs to notice that it has changed since.
template <typename Value>
struct Stored {
  bool exists() const { return document.version != 0; }

  Value value;
  store::Document document;
};

// Where a page of applications or event types begins, and how many it has at most.
struct PageRequest {
  std::string after;
  bool descending = false;
  size_t limit = 0;
};

// Reads and writes the applications, event types and tasks of all webhooks inputs, as documents of the store. The
// Service owns it. A shard may call cached(); the other calls wait for the disk, and throw an ApiError for a document
// that is damaged or finds no room.
class Catalog {
 public:
  using Commit = std::function<std::vector<engine::CommitResult>(std::vector<engine::Mutation>)>;

  // The folder must outlive the catalog.
  Catalog(const store::DataFolder& folder, Commit commit, std::function<bool()> is_full)
      : folder_(folder), commit_(std::move(commit)), is_full_(std::move(is_full)) {}

  // These two return null if they do not find the application.
  ApplicationCache::Shared cached(std::string_view input, std::string_view id_or_uid) {
    return cache_.find(input, id_or_uid);
  }
  ApplicationCache::Shared load(std::string_view input, std::string_view id_or_uid);

  Stored<Application> read_application(std::string_view input, std::string_view id_or_uid) const;
  Stored<Application> read_application_created_with(std::string_view input, uint64_t creation_key) const;
  Stored<EventDefinition> read_event_type(std::string_view input, std::string_view name) const;
  Stored<Task> read_task(std::string_view input, std::string_view subject, Task::Kind kind) const;
  Stored<Task> read_task(std::string_view input, std::string_view id) const;

  std::vector<Application> list_applications(std::string_view input, const PageRequest& page) const;
  std::vector<EventDefinition> list_event_types(std::string_view input, const PageRequest& page) const;
  void each_task(const std::function<void(const Stored<Task>&)>& visit) const;

  // These return false, and change nothing, if another write has come first or has taken one of the value's names.
  // `message`, if given, is an accept that is stored with the application or not at all.
  bool write(std::string_view input, const Stored<Application>& application, engine::Mutation message = {});
  bool write(std::string_view input, const Stored<EventDefinition>& event_type);
  bool write(const Stored<Task>& task);
  bool erase(const store::Document& document) { return replace(document, std::nullopt, {}); }

  // Returns the application's id, or nothing if there is no such one. One that is damaged can be erased too.
  std::optional<std::string> erase_application(std::string_view input, std::string_view id_or_uid);

 private:
  bool replace(const store::Document& before, std::optional<store::Document> after, engine::Mutation mutation);

  const store::DataFolder& folder_;
  const Commit commit_;
  const std::function<bool()> is_full_;
  ApplicationCache cache_;
};

}  // namespace safegate::webhooks
