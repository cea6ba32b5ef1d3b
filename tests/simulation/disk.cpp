#include "simulation/disk.h"

#include <algorithm>

#include "shard/budget.h"

namespace safegate::simulation {
namespace {

bool share_a_line(const Copy& one, const Copy& other) {
  return one.id.store == other.id.store && one.component == other.component && one.destination == other.destination &&
         one.order_key == other.order_key;
}

bool is_queued(const Copy& copy) { return copy.state == CopyState::pending && !copy.receipt.awaits_turn; }

}  // namespace

engine::Verdict Disk::apply(uint32_t store, engine::Step& step, Instant now, std::vector<engine::WaitingLane>& woken) {
  using Kind = engine::Step::Kind;
  uint64_t sequence = step.copy->receipt.sequence;
  MessageId id;
  Row vacant;
  if (step.kind == Kind::accept) {
    Claim* claim = step.dedup ? &claims_[{store, step.dedup->key}] : nullptr;
    if (claim != nullptr && claim->expires > now) {
      step.copy->id = claim->id;
      const bool is_same = claim->request_digest == step.dedup->request_digest;
      return is_same ? engine::Verdict::duplicate : engine::Verdict::mismatch;
    }
    if (room != Room::plenty) return engine::Verdict::full;
    sequence = next_sequence_++;
    id = {1, store, sequence};
    family_sizes_[sequence] = 1;
    if (claim != nullptr) *claim = {id, step.dedup->request_digest, now + step.dedup->window};
  } else {
    const auto row = rows.find(sequence);
    if (row == rows.end() || row->second.copy.receipt.version != step.copy->receipt.version) {
      return engine::Verdict::conflict;
    }
    id = row->second.copy.id;
    if (row->second.turn != 0) vacant = row->second;
  }
  if (step.kind == Kind::remove) {
    const Message message = read(id);
    if (std::ranges::count(message.copies, CopyState::pending, &Copy::state) > 0) return engine::Verdict::conflict;
    for (const Copy& copy : message.copies) rows.erase(copy.receipt.sequence);
    return engine::Verdict::stored;
  }
  family_sizes_[id.sequence] += step.children.size();
  write(*step.copy, sequence, id, vacant);
  for (const auto& child : step.children) write(*child, next_sequence_++, id, vacant);
  Row* next = vacant.turn == 0 ? nullptr : first_in_line_with(vacant.copy);
  if (next != nullptr && std::exchange(next->copy.receipt.awaits_turn, false)) {
    woken.push_back({{next->copy.component, next->copy.destination}, next->copy.queue_time()});
  }
  if (step.stops_output) stopped.insert(step.output);
  return engine::Verdict::stored;
}

// Content is written once: a copy whose receipt names an owner gets that one's, whatever it has in hand.
void Disk::write(Copy& copy, uint64_t sequence, const MessageId& id, Row& vacant) {
  const uint64_t owner = copy.receipt.content_owner;
  std::shared_ptr<const Content> content = owner == 0 ? copy.content : rows.at(owner).copy.content;
  Row& row = rows[sequence];
  Copy& stored = row.copy;
  copy.id = id;
  copy.receipt = {sequence, owner == 0 ? sequence : owner, static_cast<uint16_t>(stored.receipt.version + 1),
                  family_size(id)};
  const bool damaged = stored.damaged;
  stored = copy;
  stored.content = std::move(content);
  stored.damaged |= damaged;

  row.turn = 0;
  if (copy.state != CopyState::pending || copy.order_key.empty() || copy.rank != kNever) return;
  row.turn = vacant.turn != 0 && share_a_line(vacant.copy, copy) ? std::exchange(vacant.turn, 0) : next_turn_++;
  if (first_in_line_with(copy) == &row) return;
  copy.receipt.awaits_turn = stored.receipt.awaits_turn = true;
  stored.held = false;
}

Row* Disk::first_in_line_with(const Copy& copy) {
  Row* first = nullptr;
  for (auto& [sequence, row] : rows) {
    if (row.turn != 0 && share_a_line(row.copy, copy) && (first == nullptr || row.turn < first->turn)) first = &row;
  }
  return first;
}

void Disk::fill(uint32_t store, engine::Take& take) {
  std::vector<Copy*> queue;
  for (auto& [sequence, row] : rows) {
    Copy& copy = row.copy;
    if (is_queued(copy) && !copy.held && copy.id.store == store && copy.component == take.lane.component &&
        copy.destination == take.lane.destination) {
      queue.push_back(&copy);
    }
  }
  std::ranges::stable_sort(queue, {}, &Copy::queue_time);
  uint64_t bytes = 0;
  for (Copy* copy : queue) {
    bytes += shard::footprint(*copy);
    const bool too_much = !take.copies.empty() && (take.copies.size() >= take.most_copies || bytes > take.most_bytes);
    if (too_much || copy->queue_time() > take.until) {
      take.next = copy->queue_time();
      return;
    }
    copy->held = true;
    copy->receipt.family_size = family_size(copy->id);
    take.copies.push_back(std::make_unique<Copy>(*copy));
  }
}

std::vector<engine::WaitingLane> Disk::reopen(uint32_t store) {
  std::vector<engine::WaitingLane> lanes;
  for (auto& [sequence, row] : rows) {
    Copy& copy = row.copy;
    if (copy.id.store != store) continue;
    copy.held = false;
    row.answered_version = copy.receipt.version;
    if (!is_queued(copy)) continue;
    const engine::LaneName name{copy.component, copy.destination};
    const auto known = std::ranges::find(lanes, name, &engine::WaitingLane::name);
    Instant& first = (known == lanes.end() ? lanes.emplace_back(engine::WaitingLane{name, kNever}) : *known).first;
    first = std::min(first, copy.queue_time());
  }
  return lanes;
}

Message Disk::read(const MessageId& id) const {
  Message message;
  for (const auto& [sequence, row] : rows) {
    if (row.copy.id == id) message.copies.emplace_back(row.copy).receipt.family_size = family_size(id);
  }
  return message;
}

bool Disk::has_pending() const {
  return std::ranges::any_of(rows, [](const auto& entry) { return entry.second.copy.state == CopyState::pending; });
}

}  // namespace safegate::simulation
