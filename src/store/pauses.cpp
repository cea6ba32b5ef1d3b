#include "store/pauses.h"

#include <algorithm>
#include <vector>

#include "store/codec.h"

namespace safegate::store {
namespace {

constexpr std::string_view kPausePrefix = "pause/";
constexpr size_t kPausesRewritten = 1000;

}  // namespace

std::pair<std::string, std::string> pause_row(std::string_view name, Pause pause) {
  std::string value;
  Encoder out(value);
  out.number(pause.is_paused);
  out.number(micros_of(pause.changed));
  return {std::string(kPausePrefix).append(name), out.flush()};
}

void scan_pauses(const Transaction& txn, const std::function<void(std::string_view, Pause)>& visit) {
  Cursor cursor(txn, Table::meta);
  for (auto row = cursor.at_or_after(kPausePrefix); row && row->key.starts_with(kPausePrefix); row = cursor.next()) {
    Decoder in(row->value);
    visit(row->key.substr(kPausePrefix.size()), {in.number<bool>(), Instant(Duration(in.number()))});
  }
}

std::string rewrite_pauses(Transaction& txn, const std::string& from) {
  std::vector<Row> rows;
  Cursor cursor(txn, Table::meta);
  auto row = cursor.at_or_after(std::max<std::string_view>(from, kPausePrefix));
  const auto has_more = [&] { return row && row->key.starts_with(kPausePrefix); };
  for (; has_more() && rows.size() < kPausesRewritten; row = cursor.next()) rows.push_back(*row);
  for (const Row& each : rows) txn.put(Table::meta, each.key, each.value);
  return has_more() ? std::string(row->key) : std::string();
}

}  // namespace safegate::store
