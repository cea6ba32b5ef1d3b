#include "webhooks/application_cache.h"

#include "base/units.h"

namespace safegate::webhooks {
namespace {

constexpr size_t kCachedBytes = 24 * kMiB;
// What a node of a map or a list, and the header of a text, add to their bytes.
constexpr size_t kNodeBytes = 112;

size_t memory_of(const Application& application, size_t stored_bytes) {
  size_t nodes = 4 + application.metadata.size();
  for (const Endpoint& each : application.endpoints) {
    nodes += each.metadata.size() + each.headers.size() + each.event_types.size() + each.channels.size();
  }
  return sizeof application + application.endpoints.size() * sizeof(Endpoint) + stored_bytes + nodes * kNodeBytes;
}

}  // namespace

ApplicationCache::Shared ApplicationCache::find(std::string_view input, std::string_view id_or_uid) {
  const std::lock_guard lock(mutex_);
  const auto names = inputs_.find(input);
  if (names == inputs_.end()) return nullptr;
  const auto found = names->second.find(id_or_uid);
  if (found == names->second.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->application;
}

uint64_t ApplicationCache::generation() const {
  const std::lock_guard lock(mutex_);
  return generation_;
}

void ApplicationCache::add(std::string_view input, Shared application, size_t stored_bytes, uint64_t read_at) {
  const size_t bytes = memory_of(*application, stored_bytes);
  const std::lock_guard lock(mutex_);
  Names& names = inputs_[std::string(input)];
  // Another application may have given up the uid, and not yet be forgotten.
  if (read_at != generation_ || names.contains(application->id) || names.contains(application->uid)) return;
  const Application& added = *entries_.emplace_front(Entry{std::move(application), &names, bytes}).application;
  names[added.id] = entries_.begin();
  if (!added.uid.empty()) names[added.uid] = entries_.begin();
  for (bytes_ += bytes; bytes_ > kCachedBytes;) erase(std::prev(entries_.end()));
}

void ApplicationCache::forget(std::string_view input, std::string_view id) {
  const std::lock_guard lock(mutex_);
  ++generation_;
  const Names& names = inputs_[std::string(input)];
  if (const auto found = names.find(id); found != names.end()) erase(found->second);
}

void ApplicationCache::forget_all() {
  const std::lock_guard lock(mutex_);
  ++generation_;
  while (!entries_.empty()) erase(entries_.begin());
}

void ApplicationCache::erase(std::list<Entry>::iterator entry) {
  entry->names->erase(entry->application->id);
  entry->names->erase(entry->application->uid);
  bytes_ -= entry->bytes;
  entries_.erase(entry);
}

}  // namespace safegate::webhooks
