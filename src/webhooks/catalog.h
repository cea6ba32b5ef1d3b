#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/store.h"
#include "store/documents.h"
#include "webhooks/api_error.h"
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

// Returns the error for a commit that is `full` or `unavailable`.
ApiError not_stored(engine::CommitResult result);

// Reads and writes the applications, event types and tasks of all webhooks inputs, as documents of the store. The
// Service owns it. A shard may call on_changed(), forget_applications() and cached(). The others wait for the disk, and
// throw an ApiError for a document that is damaged or a change that is not stored.
class Catalog {
 public:
  using Commit = std::function<std::vector<engine::CommitResult>(std::vector<engine::Mutation>)>;

  struct Dependencies {
    // The folder must outlive the catalog.
    const store::DataFolder& folder;
    Commit commit;
    std::function<bool()> is_full;
    // Waits until the other nodes' caches have dropped what this one has changed.
    std::function<void()> await_peers;
    // Receives the key of a task that may have changed. It must not block.
    std::function<void(const std::string&)> on_task_changed;
  };

  explicit Catalog(Dependencies deps) : deps_(std::move(deps)) {}

  // These two take note that a document may have changed, and that any application may have.
  void on_changed(const std::string& key);
  void forget_applications() { cache_.forget_all(); }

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
  Stored<Task> read_task_at(const std::string& key) const;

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

  const Dependencies deps_;
  ApplicationCache cache_;
};

}  // namespace safegate::webhooks
