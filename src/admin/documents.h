#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace safegate::admin {

// The values that the admin API shares with the other nodes of a cluster, which are sealed as messages are. The Gateway
// owns it, and any thread but a shard's may call.
class Documents {
 public:
  struct Document {
    std::string key;
    std::string value;
    // The version is zero for a document that does not exist.
    uint64_t version = 0;
  };

  // These two read this node's replica.
  virtual Document read(const std::string& key) const = 0;
  virtual std::vector<Document> read_all(const std::string& prefix) const = 0;
  // Replaces the document or, with nothing, erases it. Returns false if it is no longer `before`, or if the cluster has
  // not confirmed the change, which may then yet take effect.
  virtual bool replace(Document before, std::optional<std::string> value) = 0;
  // This is another number after any of the documents has changed.
  virtual uint64_t changes() const = 0;

 protected:
  ~Documents() = default;
};

}  // namespace safegate::admin
