#include "simulation/fake_disk.h"

#include <algorithm>

#include "shard/send_budget.h"

namespace safegate::simulation {
namespace {

using engine::LaneName;

bool share_order_queue(const Copy& one, const Copy& other) {
  return one.id.store == other.id.store && one.component == other.component &&
         (one.destination == other.destination || one.component != config::kForward) &&
         one.order_key == other.order_key && one.owner.sender == other.owner.sender;
}

bool is_queued(const Copy& copy) { return copy.state == CopyState::pending && !copy.handle.awaits_predecessor; }

}  // namespace

engine::CommitResult FakeDisk::apply(uint32_t store, engine::Mutation& mutation, Instant now,
                                     std::vector<engine::WaitingLane>& woken) {
  using Kind = engine::Mutation::Kind;
  uint64_t sequence = mutation.copy->handle.sequence;
  MessageId id;
  Row vacant;
  if (mutation.kind == Kind::accept) {
    Claim* claim = mutation.dedup ? &claims_[{store, mutation.dedup->key}] : nullptr;
    if (claim != nullptr && claim->expires > now) {
      mutation.copy->id = claim->id;
      const bool is_same = claim->request_digest == mutation.dedup->request_digest;
      return is_same ? engine::CommitResult::duplicate : engine::CommitResult::mismatch;
    }
    if (room != FreeSpace::plenty) return engine::CommitResult::full;
    sequence = next_sequence_++;
    id = {1, store, sequence};
    copy_group_sizes_[sequence] = 1;
    if (claim != nullptr) *claim = {id, mutation.dedup->request_digest, now + mutation.dedup->window};
  } else {
    const auto row = rows.find(sequence);
    if (row == rows.end() || row->second.copy.handle.version != mutation.copy->handle.version) {
      return engine::CommitResult::conflict;
    }
    id = row->second.copy.id;
    if (row->second.order_position != 0) vacant = row->second;
    if (row->second.copy.state == CopyState::pending) unpark(store, LaneName::of(row->second.copy), woken);
  }
  if (mutation.kind == Kind::remove) {
    const Message message = read(id);
    if (std::ranges::count(message.copies, CopyState::pending, &Copy::state) > 0) return engine::CommitResult::conflict;
    for (const Copy& copy : message.copies) rows.erase(copy.handle.sequence);
    return engine::CommitResult::stored;
  }
  copy_group_sizes_[id.sequence] += mutation.children.size();
  write(*mutation.copy, sequence, id, vacant);
  for (const auto& child : mutation.children) write(*child, next_sequence_++, id, vacant);
  mutation.each_copy([&](const std::unique_ptr<Copy>& copy) {
    if (copy->state == CopyState::pending) unpark(store, LaneName::of(*copy), woken);
  });

  Row* next = vacant.order_position == 0 ? nullptr : first_in_order_queue_of(vacant.copy);
  if (next != nullptr && std::exchange(next->copy.handle.awaits_predecessor, false)) {
    unpark(store, LaneName::of(next->copy), woken);
    woken.push_back({LaneName::of(next->copy), next->copy.queue_time()});
  }
  if (mutation.stops_output) stopped.insert(mutation.output);
  return engine::CommitResult::stored;
}

// Content is written once: a copy whose storage handle names a content owner gets that owner's content, whatever
// content it carries.
void FakeDisk::write(Copy& copy, uint64_t sequence, const MessageId& id, Row& vacant) {
  const uint64_t owner = copy.handle.content_owner;
  std::shared_ptr<const Content> content = owner == 0 ? copy.content : rows.at(owner).copy.content;
  Row& row = rows[sequence];
  Copy& stored = row.copy;
  copy.id = id;
  copy.handle = {sequence, owner == 0 ? sequence : owner, static_cast<uint16_t>(stored.handle.version + 1),
                 copy_group_size(id)};
  const bool damaged = stored.damaged;
  stored = copy;
  stored.content = std::move(content);
  stored.damaged |= damaged;

  row.order_position = 0;
  if (copy.state != CopyState::pending || copy.order_key.empty() || copy.rank != kNever) return;
  row.order_position = vacant.order_position != 0 && share_order_queue(vacant.copy, copy)
                           ? std::exchange(vacant.order_position, 0)
                           : next_order_position_++;
  if (first_in_order_queue_of(copy) == &row) return;
  copy.handle.awaits_predecessor = stored.handle.awaits_predecessor = true;
  stored.held = false;
}

Row* FakeDisk::first_in_order_queue_of(const Copy& copy) {
  Row* first = nullptr;
  for (auto& [sequence, row] : rows) {
    if (row.order_position != 0 && share_order_queue(row.copy, copy) &&
        (first == nullptr || row.order_position < first->order_position))
      first = &row;
  }
  return first;
}

void FakeDisk::fill(uint32_t store, engine::Fetch& fetch) {
  std::erase(parked_[store], fetch.lane);
  std::vector<Copy*> queue;
  for (auto& [sequence, row] : rows) {
    Copy& copy = row.copy;
    if (is_queued(copy) && !copy.held && copy.id.store == store && fetch.lane.has(copy)) {
      queue.push_back(&copy);
    }
  }
  std::ranges::stable_sort(queue, {}, &Copy::queue_time);
  uint64_t bytes = 0;
  for (Copy* copy : queue) {
    bytes += shard::footprint(*copy);
    const bool is_wanted = fetch.copies.size() < fetch.max_copies && copy->queue_time() <= fetch.until;
    if (!is_wanted || bytes > fetch.max_bytes) {
      fetch.next = copy->queue_time();
      fetch.next_bytes = is_wanted ? shard::footprint(*copy) : 0;
      return;
    }
    copy->held = true;
    copy->handle.copy_group_size = copy_group_size(copy->id);
    fetch.copies.push_back(std::make_unique<Copy>(*copy));
  }
}

std::vector<engine::WaitingLane> FakeDisk::reopen(uint32_t store) {
  std::vector<engine::WaitingLane> lanes;
  for (auto& [sequence, row] : rows) {
    Copy& copy = row.copy;
    if (copy.id.store != store) continue;
    copy.held = false;
    row.answered_version = copy.handle.version;
    const LaneName name = LaneName::of(copy);
    if (!is_queued(copy) || std::ranges::count(parked_[store], name) > 0) continue;
    const auto known = std::ranges::find(lanes, name, &engine::WaitingLane::name);
    Instant& first = (known == lanes.end() ? lanes.emplace_back(engine::WaitingLane{name, kNever}) : *known).first;
    first = std::min(first, copy.queue_time());
  }
  return lanes;
}

Instant FakeDisk::first_queued(uint32_t store, const LaneName& lane) const {
  Instant first = kNever;
  for (const auto& [sequence, row] : rows) {
    if (is_queued(row.copy) && row.copy.id.store == store && lane.has(row.copy))
      first = std::min(first, row.copy.queue_time());
  }
  return first;
}

Instant FakeDisk::park(uint32_t store, const LaneName& lane) {
  const Instant first = first_queued(store, lane);
  if (first != kNever && std::ranges::count(parked_[store], lane) == 0) parked_[store].push_back(lane);
  return first;
}

void FakeDisk::unpark(uint32_t store, const LaneName& lane, std::vector<engine::WaitingLane>& woken) {
  if (std::erase(parked_[store], lane) > 0) woken.push_back({lane, first_queued(store, lane)});
}

void FakeDisk::wake(uint32_t store, engine::Wakeup& wakeup) {
  for (const LaneName& lane : std::vector(parked_[store])) {
    const Instant first = first_queued(store, lane);
    if (first > wakeup.until && std::ranges::binary_search(wakeup.outputs, lane.component)) {
      wakeup.next = std::min(wakeup.next, first);
    } else {
      unpark(store, lane, wakeup.lanes);
    }
  }
}

Message FakeDisk::read(const MessageId& id) const {
  Message message;
  for (const auto& [sequence, row] : rows) {
    if (row.copy.id == id) message.copies.emplace_back(row.copy).handle.copy_group_size = copy_group_size(id);
  }
  return message;
}

bool FakeDisk::has_pending() const {
  return std::ranges::any_of(rows, [](const auto& entry) { return entry.second.copy.state == CopyState::pending; });
}

}  // namespace safegate::simulation
