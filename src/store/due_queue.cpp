#include "store/due_queue.h"

#include <xxhash.h>

#include <algorithm>

#include "store/codec.h"

namespace safegate::store {
namespace {

// A wakeup brings at most this many lanes of one output and sender, so that those of others come along.
constexpr size_t kLanesWokenAtOnce = 256;

Key<3> queue_key(uint32_t lane, Instant time, uint64_t sequence) { return Key(lane, micros_of(time), sequence); }
Instant time_in(std::string_view key) { return Instant(Duration(key_part(key, 1))); }

// The top bit is clear, so that there is always a next group to seek.
uint64_t wakeup_group(const engine::LaneName& name) {
  const std::string& sender = name.owner.sender;
  return XXH3_64bits_withSeed(sender.data(), sender.size(),
                              XXH3_64bits(name.component.data(), name.component.size())) >>
         1;
}

void move_wakeup(Transaction& txn, uint32_t number, LaneRow& row, Instant time) {
  if (row.wakes_at == time) return;
  const uint64_t group = wakeup_group(row.name);
  if (row.wakes_at != kNever) txn.erase(Table::wakeups, Key(group, micros_of(row.wakes_at), number));
  if (time != kNever) txn.insert(Table::wakeups, Key(group, micros_of(time), number), "");
  row.wakes_at = time;
}

// Returns nothing if the statement changes nothing.
std::optional<engine::StatedLimits> limits_after(const engine::StatedLimits& kept, engine::StatedLimits stated) {
  if (stated.limits.concurrency == 0) stated.limits.concurrency = kept.limits.concurrency;
  if (stated.limits.spacing == stated.limits.spacing.zero()) stated.limits.spacing = kept.limits.spacing;
  return stated.time < kept.time || stated.limits == kept.limits ? std::nullopt : std::optional(stated);
}

Instant first_queued(const Transaction& txn, uint32_t lane) {
  const auto first = Cursor(txn, Table::queue, Key(lane)).first();
  return first ? time_in(first->key) : kNever;
}

void each_wakeup_group(const Transaction& txn, const std::function<void(uint64_t)>& visit) {
  Cursor groups(txn, Table::wakeups);
  for (auto row = groups.first(); row; row = groups.at_or_after(Key(key_part(row->key) + 1))) visit(key_part(row->key));
}

}  // namespace

bool has_queue_key(const Transaction& txn, uint64_t sequence, const Slot& slot) {
  return txn.get(Table::queue, queue_key(slot.lane, slot.time, sequence)).has_value();
}

DueQueue::DueQueue(const Transaction& txn) {
  if (const auto last = Cursor(txn, Table::lanes).before(Key(UINT64_MAX))) {
    next_number_ = static_cast<uint32_t>(key_part(last->key)) + 1;
  }
}

DueQueue::LaneState& DueQueue::lane_numbered(const Transaction& txn, uint32_t number) {
  if (latest_ != nullptr && latest_->number == number) return *latest_;
  if (const auto found = lanes_.find(number); found != lanes_.end()) return *(latest_ = found->second.get());
  LaneState& lane = load(txn, number);
  loaded_.push_back(number);
  unparked_.push_back(&lane);
  return lane;
}

engine::WaitingLane DueQueue::waiting(const Transaction& txn, const LaneState& lane) {
  return {lane.row.name, first_queued(txn, lane.number), lane.row.flow_limits};
}

DueQueue::LaneState& DueQueue::load(const Transaction& txn, uint32_t number) {
  const auto row = txn.get(Table::lanes, Key(number));
  if (!row) throw txn.damage("a copy waits in a lane that does not exist");
  return insert(std::make_unique<LaneState>(LaneState{number, decode_lane(*row)}));
}

DueQueue::LaneState& DueQueue::insert(std::unique_ptr<LaneState> lane) {
  LaneState& inserted = *lane;
  lanes_by_name_.emplace(inserted.row.name, &inserted);
  lanes_[inserted.number] = std::move(lane);
  return inserted;
}

std::unique_ptr<DueQueue::LaneState> DueQueue::extract(uint32_t number) {
  std::unique_ptr<LaneState> lane = std::move(lanes_.extract(number).mapped());
  lanes_by_name_.erase(lane->row.name);
  latest_ = nullptr;
  return lane;
}

LaneRow& DueQueue::edit(LaneState& lane) {
  if (!std::exchange(lane.is_changed, true)) changed_.push_back({&lane, lane.row.wakes_at, lane.row.awaiting});
  return lane.row;
}

uint32_t DueQueue::lane_for(Transaction& txn, const Copy& copy) {
  if (latest_ != nullptr && latest_->row.name.has(copy)) return latest_->number;
  if (const auto found = lanes_by_name_.find(copy); found != lanes_by_name_.end())
    return (latest_ = found->second)->number;
  engine::LaneName name = engine::LaneName::of(copy);
  if (const std::optional<uint32_t> number = find_lane(txn, name)) return lane_numbered(txn, *number).number;
  while (lanes_.contains(next_number_) || txn.get(Table::lanes, Key(next_number_))) ++next_number_;
  const uint32_t number = next_number_++;
  latest_ = &insert(std::make_unique<LaneState>(LaneState{number, {std::move(name), kNever}}));
  loaded_.push_back(number);
  move_wakeup(txn, number, latest_->row, Instant());
  write_lane(txn, number, latest_->row);
  add_lane_names(txn, number, latest_->row.name);
  return number;
}

void DueQueue::add(Transaction& txn, uint64_t sequence, const Slot& slot, bool held) {
  LaneState& lane = lane_numbered(txn, slot.lane);
  txn.insert(Table::queue, queue_key(slot.lane, slot.time, sequence), "");
  if (lane.row.wakes_at != Instant()) move_wakeup(txn, lane.number, edit(lane), Instant());
  if (held) {
    holds_.emplace_back(sequence, true);
  } else {
    lane.first_free = std::min(lane.first_free, Entry(slot.time, sequence));
  }
}

void DueQueue::remove(Transaction& txn, uint64_t sequence, const Slot& slot) {
  lane_numbered(txn, slot.lane);
  txn.erase(Table::queue, queue_key(slot.lane, slot.time, sequence));
  holds_.emplace_back(sequence, false);
}

void DueQueue::count_awaiting(const Transaction& txn, uint32_t lane, int change) {
  edit(lane_numbered(txn, lane)).awaiting += change;
}

void DueQueue::release(Transaction& txn, uint64_t sequence, const Slot& slot) {
  count_awaiting(txn, slot.lane, -1);
  add(txn, sequence, slot, false);
  const engine::LaneName& lane = name_of(txn, slot.lane);
  if (woken_.empty() || woken_.back().name != lane) woken_.push_back({lane, slot.time});
  woken_.back().first = std::min(woken_.back().first, slot.time);
}

void DueQueue::keep_limits(Transaction& txn, const engine::LaneName& name, const engine::StatedLimits& limits) {
  if (const auto own = lanes_by_name_.find(name); own != lanes_by_name_.end()) {
    const engine::StatedLimits& before = own->second->row.flow_limits;
    if (limits.time >= before.time)
      edit(*own->second).flow_limits =
          limits_after(before, limits).value_or(engine::StatedLimits{before.limits, limits.time});
  }
  scan_lanes(txn, engine::BacklogOrder::by_flow, engine::flow_key(name.owner), [&](uint32_t number, LaneRow&& row) {
    if (row.name == name) return true;
    const auto loaded = lanes_.find(number);
    const auto kept = limits_after(loaded != lanes_.end() ? loaded->second->row.flow_limits : row.flow_limits, limits);
    // If one lane has the limits already, all were given them then.
    if (row.name.owner != name.owner || !kept) return false;
    row.flow_limits = *kept;
    loaded != lanes_.end() ? void(edit(*loaded->second).flow_limits = *kept) : write_lane(txn, number, row);
    return true;
  });
}

Instant DueQueue::park(Transaction& txn, const engine::LaneName& name) {
  const auto found = lanes_by_name_.find(name);
  return found == lanes_by_name_.end() ? kNever : park(txn, *found->second);
}

Instant DueQueue::park(Transaction& txn, LaneState& lane) {
  const Instant first = first_queued(txn, lane.number);
  // Zero is kept for the lanes that are not parked.
  move_wakeup(txn, lane.number, edit(lane), std::max(first, Instant(1us)));
  if (first != kNever) {
    Entry& woken_until = woken_until_.try_emplace(wakeup_group(lane.row.name), Instant(1us), 0).first->second;
    woken_until = std::min(woken_until, Entry(lane.row.wakes_at, lane.number));
  }
  if (first == kNever && lane.row.awaiting == 0) {
    erase_lane(txn, lane.number, lane.row.name);
  } else {
    write_lane(txn, lane.number, lane.row);
  }
  lane.is_changed = false;
  parked_.push_back(extract(lane.number));
  return first;
}

void DueQueue::park_all_but(Transaction& txn, const std::set<std::string>& outputs) {
  for (auto next = lanes_.begin(); next != lanes_.end();) {
    LaneState& lane = *(next++)->second;
    if (!outputs.contains(lane.row.name.component)) park(txn, lane);
  }
}

void DueQueue::save(Transaction& txn) {
  for (const LaneState* lane : unparked_) woken_.push_back(waiting(txn, *lane));
  for (const Undo& each : changed_) {
    if (std::exchange(each.lane->is_changed, false)) write_lane(txn, each.lane->number, each.lane->row);
  }
}

std::vector<engine::WaitingLane> DueQueue::committed() {
  for (const auto& [sequence, begins] : holds_) {
    if (begins) {
      held_.insert(sequence);
    } else {
      held_.erase(sequence);
    }
  }
  holds_.clear();
  changed_.clear();
  loaded_.clear();
  unparked_.clear();
  parked_.clear();
  return std::exchange(woken_, {});
}

void DueQueue::aborted() {
  for (const Undo& each : changed_) {
    each.lane->row.wakes_at = each.wakes_at;
    each.lane->row.awaiting = each.awaiting;
    each.lane->is_changed = false;
  }
  for (const uint32_t number : loaded_) extract(number);
  for (auto& lane : parked_) insert(std::move(lane));
  holds_.clear();
  committed();
}

Instant DueQueue::fetch(const Transaction& txn, const engine::LaneName& name,
                        const std::function<bool(Instant, uint64_t)>& wanted) {
  const auto found = lanes_by_name_.find(name);
  const std::optional<uint32_t> parked = found == lanes_by_name_.end() ? find_lane(txn, name) : std::nullopt;
  if (found == lanes_by_name_.end() && !parked) return kNever;
  LaneState& lane = parked ? load(txn, *parked) : *found->second;
  Entry& entry = lane.first_free;
  if (entry.first == kNever) return kNever;

  Cursor keys(txn, Table::queue, Key(lane.number));
  for (auto row = keys.at_or_after(queue_key(lane.number, entry.first, entry.second)); row; row = keys.next()) {
    entry = {time_in(row->key), key_part(row->key, 2)};
    if (held_.contains(entry.second)) continue;
    if (!wanted(entry.first, entry.second)) return entry.first;
    held_.insert(entry.second);
  }
  entry = {kNever, 0};
  return kNever;
}

void DueQueue::wake(const Transaction& txn, engine::Wakeup& wakeup) {
  each_wakeup_group(txn, [&](uint64_t group) {
    Entry& from = woken_until_.try_emplace(group, Instant(1us), 0).first->second;
    Cursor keys(txn, Table::wakeups);
    auto row = keys.at_or_after(Key(group, micros_of(from.first), from.second));
    if (!row || key_part(row->key) != group) return;
    const auto number = [&] { return static_cast<uint32_t>(key_part(row->key, 2)); };
    const engine::LaneName name = read_lane(txn, number()).name;
    if (std::ranges::count(wakeup.busy_senders, name.owner.sender) > 0) return;
    const bool may_stay = std::ranges::binary_search(wakeup.outputs, name.component);
    for (size_t taken = 0; row && key_part(row->key) == group; row = keys.next()) {
      const Instant due = may_stay ? time_in(row->key) : wakeup.until;
      if (due > wakeup.until || taken++ == kLanesWokenAtOnce) {
        wakeup.next = std::min(wakeup.next, due);
        return;
      }
      from = {time_in(row->key), uint64_t{number()} + 1};
      if (!lanes_.contains(number())) wakeup.lanes.push_back(waiting(txn, load(txn, number())));
    }
  });
}

std::vector<engine::WaitingLane> DueQueue::waiting_at_start(const Transaction& txn) {
  std::vector<engine::WaitingLane> lanes;
  each_wakeup_group(txn, [&](uint64_t group) {
    Cursor keys(txn, Table::wakeups, Key(group, 0));
    for (auto row = keys.first(); row; row = keys.next()) {
      const auto number = static_cast<uint32_t>(key_part(row->key, 2));
      lanes.push_back(waiting(txn, load(txn, number)));
    }
  });
  return lanes;
}

}  // namespace safegate::store
