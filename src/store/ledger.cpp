#include "store/ledger.h"

#include "store/codec.h"

namespace safegate::store {
namespace {

constexpr std::string_view kLedgerKey = "ledger", kComponentPrefix = "component/";

// In the order in which they are stored.
constexpr uint64_t Ledger::*kLedgerFields[] = {&Ledger::next_sequence, &Ledger::log_end,        &Ledger::watermark,
                                               &Ledger::first_pending, &Ledger::pending,        &Ledger::errors,
                                               &Ledger::finished,      &Ledger::errors_expired, &Ledger::history_bytes};

void require_whole(const Decoder& in) {
  if (!in.ok()) throw LmdbError(MDB_CORRUPTED);
}

}  // namespace

Ledger::Ledger(const Transaction& txn) {
  if (const auto stored = txn.get(Table::meta, kLedgerKey)) {
    Decoder in(*stored);
    saved = {Instant(Duration(in.number())), WallTime(Duration(in.number()))};
    for (const auto field : kLedgerFields) this->*field = in.number();
    require_whole(in);
  }
  Cursor cursor(txn, Table::meta);
  for (auto row = cursor.at_or_after(kComponentPrefix); row && row->key.starts_with(kComponentPrefix);
       row = cursor.next()) {
    ComponentRow& component = components_[std::string(row->key.substr(kComponentPrefix.size()))];
    Decoder in(row->value);
    component.stopped = in.number<bool>();
    component.switched = Instant(Duration(in.number()));
    for (const auto field : kComponentFields) component.totals.*field = in.number();
    require_whole(in);
  }
}

ComponentRow& Ledger::component(std::string_view name) {
  auto found = components_.find(name);
  if (found == components_.end()) found = components_.try_emplace(std::string(name)).first;
  found->second.changed = true;
  return found->second;
}

void Ledger::save(Transaction& txn, Moment moment) {
  saved = moment;
  std::string bytes;
  Encoder out(bytes);
  out.number(micros_of(saved.instant));
  out.number(micros_of(saved.wall));
  for (const auto field : kLedgerFields) out.number(this->*field);
  txn.put(Table::meta, kLedgerKey, bytes);

  for (auto& [name, component] : components_) {
    if (!std::exchange(component.changed, false)) continue;
    bytes.clear();
    out.number(component.stopped);
    out.number(micros_of(component.switched));
    for (const auto field : kComponentFields) out.number(component.totals.*field);
    txn.put(Table::meta, std::string(kComponentPrefix) + name, bytes);
  }
}

}  // namespace safegate::store
