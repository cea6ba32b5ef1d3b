#include "store/lanes.h"

#include <xxhash.h>

#include "store/codec.h"

namespace safegate::store {
namespace {

using engine::BacklogOrder;

// This leaves room for the rest of a key, and is more than any origin or flow's key takes.
constexpr size_t kLongestListedName = 480;

void encode_lane_name(const engine::LaneName& name, Encoder& out) {
  out.text(name.component);
  out.text(name.destination);
  out.text(name.owner.sender);
  out.text(name.owner.flow);
}

std::string listed_under(BacklogOrder order, std::string_view key) {
  return std::string(1, order == BacklogOrder::by_flow ? 'f' : 'd').append(key.substr(0, kLongestListedName));
}

// Senders choose names, so two may have one hash. A key therefore ends with the lane's number.
std::string lookup_prefix(const engine::LaneName& name) {
  std::string bytes;
  Encoder out(bytes);
  encode_lane_name(name, out);
  out.flush();
  return listed_under(BacklogOrder::by_destination, name.destination)
      .append(1, '\0')
      .append(Key(XXH3_64bits(bytes.data(), bytes.size())));
}

template <typename Visitor>
void each_name_key(uint32_t number, const engine::LaneName& name, const Visitor& visit) {
  visit(lookup_prefix(name).append(Key(number)));
  if (name.owner.flow.empty()) return;
  visit(listed_under(BacklogOrder::by_flow, engine::flow_key(name.owner)).append(1, '\0').append(Key(number)));
}

uint32_t lane_of_name_key(std::string_view key) {
  return static_cast<uint32_t>(key_part(key.substr(key.size() - sizeof(uint64_t))));
}

}  // namespace

LaneRow decode_lane(std::string_view bytes) {
  Decoder in(bytes);
  const auto text = [&] { return std::string(in.text()); };
  const auto micros = [&] { return Duration(in.number<int64_t>()); };
  // The items of a braced list are evaluated in order.
  return {{text(), text(), {text(), text()}},
          Instant(micros()),
          in.number(),
          {{in.number<uint32_t>(), std::chrono::nanoseconds(in.number<int64_t>())}, WallTime(micros())}};
}

LaneRow read_lane(const Transaction& txn, uint32_t number) {
  return decode_lane(txn.get(Table::lanes, Key(number)).value_or(""));
}

std::optional<uint32_t> find_lane(const Transaction& txn, const engine::LaneName& name) {
  Cursor cursor(txn, Table::lane_names, lookup_prefix(name));
  for (auto row = cursor.first(); row; row = cursor.next()) {
    if (const uint32_t number = lane_of_name_key(row->key); read_lane(txn, number).name == name) return number;
  }
  return std::nullopt;
}

void write_lane(Transaction& txn, uint32_t number, const LaneRow& row) {
  std::string bytes;
  Encoder out(bytes);
  encode_lane_name(row.name, out);
  out.number(micros_of(row.wakes_at));
  out.number(row.awaiting);
  out.number(row.flow_limits.limits.concurrency);
  out.number(row.flow_limits.limits.spacing.count());
  out.number(micros_of(row.flow_limits.time));
  txn.put(Table::lanes, Key(number), out.flush());
}

void add_lane_names(Transaction& txn, uint32_t number, const engine::LaneName& name) {
  each_name_key(number, name, [&](const std::string& key) { txn.insert(Table::lane_names, key, ""); });
}

void erase_lane(Transaction& txn, uint32_t number, const engine::LaneName& name) {
  txn.erase(Table::lanes, Key(number));
  each_name_key(number, name, [&](const std::string& key) { txn.erase(Table::lane_names, key); });
}

void scan_lanes(const Transaction& txn, BacklogOrder order, std::string_view from,
                const std::function<bool(uint32_t, LaneRow&&)>& visit) {
  // A name in a key ends with a zero byte. So a name is before `from` if that goes on with one, and the empty name
  // is passed over.
  const size_t zero = from.find('\0');
  std::string first = listed_under(order, from.substr(0, zero));
  if (from.empty() || zero != from.npos) first += '\1';
  Cursor cursor(txn, Table::lane_names);
  for (auto row = cursor.at_or_after(first); row && row->key.front() == first.front(); row = cursor.next()) {
    const uint32_t number = lane_of_name_key(row->key);
    if (!visit(number, read_lane(txn, number))) return;
  }
}

}  // namespace safegate::store
