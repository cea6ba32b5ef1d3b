#include "store/counters.h"

#include <algorithm>

#include "store/codec.h"

namespace safegate::store {
namespace {

// Comparing this many names is quicker than hashing one.
constexpr size_t kFewComponents = 8;
constexpr std::string_view kSenderPrefix = "sender/";

// The fields are listed in the order in which they are stored.
constexpr uint64_t Counters::*kCountersFields[] = {&Counters::next_sequence,
                                                   &Counters::next_stamp,
                                                   &Counters::first_pending,
                                                   &Counters::pending,
                                                   &Counters::errors,
                                                   &Counters::finished,
                                                   &Counters::errors_expired,
                                                   &Counters::unused,
                                                   &Counters::plain_history_bytes,
                                                   &Counters::troubled_history_bytes};

template <typename Record, typename Fields>
std::string encode_numbers(int64_t first, int64_t second, const Record& record, const Fields& fields) {
  std::string bytes;
  Encoder out(bytes);
  out.number(first);
  out.number(second);
  for (const auto field : fields) out.number(record.*field);
  return out.flush();
}

void require_whole(const Transaction& txn, const Decoder& in) {
  if (!in.ok()) throw txn.damage("a row of counts is cut short");
}

void sample_throughput(Transaction& txn, std::string_view name, ComponentRow& row, int64_t minute) {
  const ThroughputSample present{minute, row.totals.sent_total, row.totals.failed_total};
  if (present.sent == row.saved.sent && present.failed == row.saved.failed) return;
  if (row.saved.minute != minute) add_throughput_sample(txn, name, {minute, row.saved.sent, row.saved.failed});
  row.saved = present;
}

}  // namespace

Counters::Counters(const Transaction& txn) {
  if (const auto stored = txn.get(Table::meta, kLedgerKey)) {
    Decoder in(*stored);
    saved = {Instant(Duration(in.number())), WallTime(Duration(in.number()))};
    for (const auto field : kCountersFields) this->*field = in.number();
    require_whole(txn, in);
  }
  Cursor cursor(txn, Table::meta);
  for (auto row = cursor.at_or_after(kComponentPrefix); row && row->key.starts_with(kComponentPrefix);
       row = cursor.next()) {
    ComponentRow& component = components_[std::string(row->key.substr(kComponentPrefix.size()))];
    Decoder in(row->value);
    component.stopped = in.number<bool>();
    component.stopped_changed = Instant(Duration(in.number()));
    for (const auto field : kComponentFields) component.totals.*field = in.number();
    require_whole(txn, in);
    component.saved = {.sent = component.totals.sent_total, .failed = component.totals.failed_total};
  }
  for (auto row = cursor.at_or_after(kSenderPrefix); row && row->key.starts_with(kSenderPrefix); row = cursor.next()) {
    engine::SenderTotals& totals = senders_[std::string(row->key.substr(kSenderPrefix.size()))].totals;
    Decoder in(row->value);
    for (const auto field : kSenderFields) totals.*field = in.number();
    require_whole(txn, in);
  }
}

ComponentRow& Counters::component(std::string_view name) {
  auto found = components_.size() <= kFewComponents
                   ? std::ranges::find(components_, name, [](const auto& each) { return std::string_view(each.first); })
                   : components_.find(name);
  if (found == components_.end()) found = components_.try_emplace(std::string(name)).first;
  found->second.changed = true;
  return found->second;
}

SenderRow& Counters::sender(const std::string& name) {
  SenderRow& row = senders_[name];
  row.changed = true;
  return row;
}

void Counters::touch_rows() {
  for (auto& [name, row] : senders_) row.changed = true;
  for (auto& [name, row] : components_) row.changed = true;
}

void Counters::reset_derived_counts() {
  first_pending = 1;
  pending = errors = finished = plain_history_bytes = troubled_history_bytes = 0;
  for (auto& [name, row] : components_) row.totals.queued = row.totals.failed_queue = row.totals.failed_archive = 0;
  for (auto& [name, row] : senders_) row.totals = {.received = row.totals.received};
  touch_rows();
}

void Counters::count_message(const Slot& root, const CopyGroup& copy_group, int change) {
  if (root.is_document()) return;
  if (copy_group.errors > 0) {
    errors += change;
  } else if (copy_group.pending > 0) {
    pending += change;
  } else if (!root.has(Slot::kCountedElsewhere)) {
    finished += change;
  }
}

void Counters::count_history(const Slot& slot, int change) {
  if (!slot.has(Slot::kRetired)) return;
  (slot.has(Slot::kTroubled) ? troubled_history_bytes : plain_history_bytes) +=
      change * (int64_t{slot.content_size} + slot.state_size);
}

void Counters::count_for_sender(const std::string& name, const Slot& slot, const Slot& content, int change) {
  const bool is_pending = slot.state == CopyState::pending;
  if (name.empty() || (!is_pending && slot.state != CopyState::error)) return;
  engine::SenderTotals& totals = sender(name).totals;
  (is_pending ? totals.pending : totals.errors) += change;
  // Sealing changes a record's size a little, so what is taken away may differ from what was added.
  const int64_t bytes = static_cast<int64_t>(totals.stored_bytes) + change * int64_t{content.content_size};
  totals.stored_bytes = totals.pending + totals.errors == 0 ? 0 : std::max<int64_t>(bytes, 0);
}

std::string Counters::ledger() const {
  return encode_numbers(micros_of(saved.instant), micros_of(saved.wall), *this, kCountersFields);
}

void Counters::save(Transaction& txn, ClockReading moment) {
  saved = moment;
  txn.put(Table::meta, kLedgerKey, ledger());
  for (auto& [name, component] : components_) {
    if (!std::exchange(component.changed, false)) continue;
    sample_throughput(txn, name, component, minute_of(moment.instant));
    txn.put(
        Table::meta, std::string(kComponentPrefix) + name,
        encode_numbers(component.stopped, micros_of(component.stopped_changed), component.totals, kComponentFields));
  }
  for (auto& [name, row] : senders_) {
    if (!std::exchange(row.changed, false)) continue;
    std::string bytes;
    Encoder out(bytes);
    for (const auto field : kSenderFields) out.number(row.totals.*field);
    txn.put(Table::meta, std::string(kSenderPrefix) + name, out.flush());
  }
}

}  // namespace safegate::store
