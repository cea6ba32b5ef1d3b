#include "store/failure_index.h"

#include "store/codec.h"

namespace safegate::store {
namespace {

using engine::FailureQueue;

// The copies of a fan-out share one entry, which stays in the Failed Queue until the last of them is done.
struct MarkHolders {
  uint32_t waiting = 0;
  uint32_t done = 0;
};

// An entry's value is a status or a MarkHolders, and then the name of the sender.
template <typename Head>
std::string failure_value(const Head& head, std::string_view sender) {
  return std::string(bytes_of(head)).append(sender);
}

template <typename Head>
std::pair<Head, std::string_view> split_failure_value(std::string_view value) {
  const size_t size = std::min(sizeof(Head), value.size());
  return {from_bytes<Head>(value.substr(0, size)), value.substr(size)};
}

std::string group_prefix(const FailureGroup& group) {
  return static_cast<char>(group.queue) + group.component + '\0' + static_cast<char>(group.cause);
}

std::string failure_key(const FailureGroup& group, FailureEntry entry) {
  return group_prefix(group).append(Key(std::max<int64_t>(micros_of(entry.time), 0), entry.sequence));
}

void scan_group(Cursor& cursor, std::optional<Row> row, std::optional<Row> (Cursor::*mutation)(),
                std::string_view prefix, const auto& visit) {
  for (; row && row->key.starts_with(prefix); row = (cursor.*mutation)()) {
    const std::string_view rest = row->key.substr(prefix.size());
    if (!visit({WallTime(Duration(key_part(rest))), key_part(rest, 1)}, row->value)) return;
  }
}

auto with_status_and_sender(const ErrorVisitor& visit) {
  return [&visit](const FailureEntry& entry, std::string_view value) {
    const auto [status, sender] = split_failure_value<uint16_t>(value);
    return visit(entry, status, sender);
  };
}

uint64_t& marks_in(Counters& counters, FailureQueue queue, std::string_view output) {
  engine::ComponentTotals& totals = counters.component(output).totals;
  return queue == FailureQueue::failed ? totals.failed_queue : totals.failed_archive;
}

void index_mark(Transaction& txn, Counters& counters, const FailureMark& mark, std::string_view sender, uint64_t root,
                int change) {
  const auto key_in = [&](FailureQueue queue) {
    return failure_key({queue, mark.output, mark.cause}, {mark.time, root});
  };

  MarkHolders holders;
  for (const FailureQueue queue : {FailureQueue::failed, FailureQueue::failed_archive}) {
    const std::string key = key_in(queue);
    if (const auto stored = txn.get(Table::failures, key)) {
      holders = split_failure_value<MarkHolders>(*stored).first;
      txn.erase(Table::failures, key);
      --marks_in(counters, queue, mark.output);
      break;
    }
  }
  (mark.archived ? holders.done : holders.waiting) += change;
  if (holders.waiting == 0 && holders.done == 0) return;
  const FailureQueue queue = holders.waiting > 0 ? FailureQueue::failed : FailureQueue::failed_archive;
  txn.put(Table::failures, key_in(queue), failure_value(holders, sender));
  ++marks_in(counters, queue, mark.output);
}

}  // namespace

std::vector<FailureGroup> failure_groups(const Transaction& txn, FailureQueue queue) {
  std::vector<FailureGroup> groups;
  Cursor cursor(txn, Table::failures);
  const std::string first(1, static_cast<char>(queue));
  for (auto row = cursor.at_or_after(first); row && row->key.starts_with(first);) {
    const size_t end = row->key.find('\0');
    if (end >= row->key.size() - 1) throw txn.damage("a key of the table `failures` is cut short");
    groups.push_back({queue, std::string(row->key.substr(1, end - 1)), static_cast<Cause>(row->key[end + 1])});
    row = cursor.at_or_after(group_prefix(groups.back()) + '\xff');
  }
  return groups;
}

void scan_failures_up(const Transaction& txn, const FailureGroup& group, const FailureVisitor& visit) {
  Cursor cursor(txn, Table::failures);
  const std::string prefix = group_prefix(group);
  scan_group(cursor, cursor.at_or_after(prefix), &Cursor::next, prefix,
             [&](const FailureEntry& entry, std::string_view) { return visit(entry); });
}

void scan_failures_down(const Transaction& txn, const FailureGroup& group, FailureEntry bound,
                        const FailureVisitor& visit) {
  Cursor cursor(txn, Table::failures);
  scan_group(cursor, cursor.before(failure_key(group, bound)), &Cursor::previous, group_prefix(group),
             [&](const FailureEntry& entry, std::string_view) { return visit(entry); });
}

void scan_marks_up(const Transaction& txn, const FailureGroup& group, const MarkVisitor& visit) {
  Cursor cursor(txn, Table::failures);
  const std::string prefix = group_prefix(group);
  scan_group(cursor, cursor.at_or_after(prefix), &Cursor::next, prefix,
             [&](const FailureEntry& entry, std::string_view value) {
               return visit(entry, split_failure_value<MarkHolders>(value).second);
             });
}

void scan_errors_up(const Transaction& txn, const FailureGroup& group, FailureEntry first, const ErrorVisitor& visit) {
  Cursor cursor(txn, Table::failures);
  scan_group(cursor, cursor.at_or_after(failure_key(group, first)), &Cursor::next, group_prefix(group),
             with_status_and_sender(visit));
}

void scan_errors_down(const Transaction& txn, const FailureGroup& group, FailureEntry bound,
                      const ErrorVisitor& visit) {
  Cursor cursor(txn, Table::failures);
  scan_group(cursor, cursor.before(failure_key(group, bound)), &Cursor::previous, group_prefix(group),
             with_status_and_sender(visit));
}

void erase_failure(Transaction& txn, const FailureGroup& group, FailureEntry entry) {
  txn.erase(Table::failures, failure_key(group, entry));
}

void erase_failures_of(Transaction& txn, Counters& counters, const DamagedCopies& damaged) {
  for (const FailureQueue queue : {FailureQueue::error, FailureQueue::failed, FailureQueue::failed_archive}) {
    const std::set<uint64_t>& owners = queue == FailureQueue::error ? damaged.copies : damaged.roots;
    for (const FailureGroup& group : failure_groups(txn, queue)) {
      std::vector<FailureEntry> theirs;
      scan_failures_up(txn, group, [&](const FailureEntry& entry) {
        if (owners.contains(entry.sequence)) theirs.push_back(entry);
        return true;
      });
      for (const FailureEntry& entry : theirs) {
        erase_failure(txn, group, entry);
        if (queue != FailureQueue::error) --marks_in(counters, queue, group.component);
      }
    }
  }
}

void index_failures(Transaction& txn, Counters& counters, const Copy& copy, uint64_t sequence, uint64_t root,
                    int change) {
  if (copy.state == CopyState::error) {
    const std::string key = failure_key({FailureQueue::error, copy.component, copy.cause}, {copy.error_time, sequence});
    const uint16_t status = failure_status(copy).value_or(0);
    change > 0 ? txn.put(Table::failures, key, failure_value(status, copy.owner.sender))
               : txn.erase(Table::failures, key);
  }
  for (const FailureMark& mark : copy.marks) index_mark(txn, counters, mark, copy.owner.sender, root, change);
}

}  // namespace safegate::store
