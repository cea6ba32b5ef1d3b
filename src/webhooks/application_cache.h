#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/text.h"
#include "webhooks/model.h"

namespace safegate::webhooks {

// The applications that were used last, so that a shard seldom waits for one to be read. The Catalog owns it, and any
// thread may call.
class ApplicationCache {
 public:
  using Shared = std::shared_ptr<const Application>;

  Shared find(std::string_view input, std::string_view id_or_uid);

  // Take this before reading an application. add() ignores one that may have changed since.
  uint64_t generation() const;
  void add(std::string_view input, Shared application, size_t stored_bytes, uint64_t read_at);
  // Call this once a change is stored.
  void forget(std::string_view input, std::string_view id);
  void forget_all();

 private:
  struct Entry {
    Shared application;
    TextMap<std::list<Entry>::iterator>* names;
    size_t bytes;
  };
  using Names = TextMap<std::list<Entry>::iterator>;

  void erase(std::list<Entry>::iterator entry);

  mutable std::mutex mutex_;
  // The entry that was used last is first.
  std::list<Entry> entries_;
  // Each input's entries, by id and by uid.
  TextMap<Names> inputs_;
  size_t bytes_ = 0;
  uint64_t generation_ = 0;
};

}  // namespace safegate::webhooks
