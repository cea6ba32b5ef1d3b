#pragma once

#include <atomic>

#include "admin/documents.h"

namespace safegate::store {
class DataFolder;
}

namespace safegate::app {

class ActionExecutor;

// Keeps the admin API's documents among the store's, under a prefix of their own. The Gateway owns it if it is in a
// cluster. The folder and the executor must outlive it.
class SharedDocuments final : public admin::Documents {
 public:
  SharedDocuments(const store::DataFolder& folder, const ActionExecutor& executor)
      : folder_(folder), executor_(executor) {}

  // Takes the keys of the store's documents that have changed, or none if any may have. A shard may call this.
  void note_changes(const std::vector<std::string>& keys);

  Document read(const std::string& key) const override;
  std::vector<Document> read_all(const std::string& prefix) const override;
  bool replace(Document before, std::optional<std::string> value) override;
  uint64_t changes() const override { return changes_; }

 private:
  const store::DataFolder& folder_;
  const ActionExecutor& executor_;
  std::atomic<uint64_t> changes_{0};
};

}  // namespace safegate::app
