#include "cluster_simulation/replica_checker.h"

#include <algorithm>

#include "cluster/replica/export.h"
#include "store/snapshot.h"

namespace safegate::simulation {
namespace {

// Reading a whole replica is slow, so only one position in so many is compared.
constexpr uint64_t kComparedOneIn = 12;
constexpr std::string_view kWaiting = "behind another: ";

std::set<std::string> replicated_rows(const store::Transaction& txn, const cluster::Bookmark& bookmark) {
  const uint64_t from = bookmark.replicated_from;
  std::set<std::string> rows;
  for (const Copy& copy : unfinished_copies(txn, from)) {
    const bool waits = store::read_slot(txn, copy.handle.sequence).has(store::Slot::kAwaitsPredecessor);
    // Until the sweep, a copy may wait behind one from before the restore.
    if (waits && bookmark.is_swept)
      rows.insert(fmt::format("{}{} (copy {})", kWaiting, copy.id_text(), copy.identity.key));
    rows.insert(fmt::format("{} (copy {}, version {}), {} at {} after {} attempts, with '{}'", copy.id_text(),
                            copy.identity.key, copy.identity.version, name_of(copy.state), copy.component,
                            copy.attempts, copy.content->body));
  }
  for (const uint64_t sequence : cluster::document_sequences(txn)) {
    const std::optional<store::Document> document = store::read_document_in_slot(txn, sequence);
    if (document && sequence >= from) rows.insert(document->key + " = " + document->value);
  }
  return rows;
}

}  // namespace

std::vector<Copy> unfinished_copies(const store::Transaction& txn, uint64_t from) {
  std::vector<Copy> copies;
  for (const uint64_t root : cluster::unfinished_roots(txn)) {
    if (root < from) continue;
    Message message = store::Snapshot(txn).message(root, engine::ReadDepth::whole).value();
    std::ranges::move(message.copies, std::back_inserter(copies));
  }
  return copies;
}

void ReplicaChecker::trace_changes(std::set<std::string> rows, const std::string& node,
                                   const cluster::LogPosition& position) {
  const auto trace_extra = [&](const std::set<std::string>& these, const std::set<std::string>& others, char sign) {
    for (const std::string& row : these) {
      if (!others.contains(row))
        sim_.trace("  {} at {}.{}.{} {} {}", node, position.epoch, position.generation, position.next, sign, row);
    }
  };
  trace_extra(traced_[node], rows, '-');
  trace_extra(rows, traced_[node], '+');
  traced_[node] = std::move(rows);
}

void ReplicaChecker::compare(const store::Database& replica, const std::string& node) {
  const store::Transaction txn(replica);
  const cluster::Bookmark bookmark = cluster::Bookmark::read(txn);
  const cluster::LogPosition& position = bookmark.position;
  if (!sim_.trace_text.empty()) trace_changes(replicated_rows(txn, bookmark), node, position);
  const cluster::LogPosition before = std::exchange(latest_[node], position);
  if (unsound_until_ != 0 && position.epoch > unsound_until_) sim_.cover("a new epoch");
  newest_epoch_ = std::max(newest_epoch_, position.epoch);
  const auto place_of = [](const cluster::LogPosition& each) {
    return std::tuple(each.epoch, each.generation, each.next);
  };
  if (position.is_loading || position.epoch <= unsound_until_ || position.next % kComparedOneIn != 0 ||
      (place_of(position) == place_of(before) && !before.is_loading)) {
    return;
  }
  std::set<std::string> rows = replicated_rows(txn, bookmark);
  if (bookmark.is_swept) compare_rows(rows, node, position, true);
  std::erase_if(rows, [](const std::string& row) { return row.starts_with(kWaiting); });
  compare_rows(rows, node, position, false);
}

void ReplicaChecker::compare_rows(const std::set<std::string>& rows, const std::string& node,
                                  const cluster::LogPosition& position, bool has_order) {
  const auto [first, is_first] =
      seen_.try_emplace({position.epoch, position.generation, position.next, has_order}, Seen{node, rows});
  if (is_first) return;
  sim_.cover("two replicas at one position");
  const Seen& seen = first->second;
  const auto [own, other] = std::ranges::mismatch(rows, seen.rows);
  sim_.require(rows == seen.rows, "at {}.{}.{}, {} has {} where {} has {}", position.epoch, position.generation,
               position.next, node, own == rows.end() ? "nothing" : *own, seen.node,
               other == seen.rows.end() ? "nothing" : *other);
}

}  // namespace safegate::simulation
