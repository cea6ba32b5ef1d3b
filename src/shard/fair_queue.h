#pragma once

#include <cstdint>
#include <unordered_map>

#include "base/text.h"
#include "base/timer_wheel.h"
#include "message/flow.h"

namespace safegate::shard {

// The hashes by which an owner takes its turns. It is a plain value that any thread may use.
struct Share {
  static Share of(const Owner& owner) {
    const uint64_t sender = TextHash()(owner.sender);
    return {sender, sender * 31 + TextHash()(owner.flow)};
  }

  uint64_t sender = 0;
  uint64_t flow = 0;
};

// A round robin over senders, within each over its flows, and within each flow first come, first served. So no sender
// gets more turns by having more flows, nor a flow by having more destinations. It owns no items, and is not
// thread-safe.
template <typename T>
class FairQueue {
  // A sender's members are flows, and a flow's are links.
  struct Group : TimerLink {
    TimerLink members;
    // The items of a sender.
    size_t size = 0;
  };

 public:
  // An item's place in at most one queue.
  class Link : private TimerLink {
   public:
    Link(T& item, Share share) : item_(item), share_(share) {}

    bool is_queued() const { return queue_ != nullptr; }
    void leave() {
      if (queue_ != nullptr) queue_->remove(*this);
    }

   private:
    friend class FairQueue;

    T& item_;
    const Share share_;
    FairQueue* queue_ = nullptr;
  };

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  size_t size_of(uint64_t sender) const {
    const auto found = senders_.find(sender);
    return found == senders_.end() ? 0 : found->second.size;
  }

  // An item that is in this queue already keeps its place.
  void push(Link& link) {
    if (link.queue_ == this) return;
    link.leave();
    Group& sender = senders_[link.share_.sender];
    Group& flow = flows_[link.share_.flow];
    if (sender.size++ == 0) round_.append(sender);
    if (!flow.linked()) sender.members.append(flow);
    flow.members.append(link);
    link.queue_ = this;
    ++size_;
  }

  T& pop() { return take_turn(static_cast<Group&>(*round_.next)); }

  // Passes over the senders whose next item is not `wanted`. Returns null if that is all of them.
  template <typename Condition>
  T* pop_if(const Condition& wanted) {
    for (TimerLink* each = round_.next; each != &round_; each = each->next) {
      auto& sender = static_cast<Group&>(*each);
      if (wanted(first_link(first_flow(sender)).item_)) return &take_turn(sender);
    }
    return nullptr;
  }

 private:
  static Group& first_flow(Group& sender) { return static_cast<Group&>(*sender.members.next); }
  static Link& first_link(Group& flow) { return static_cast<Link&>(*flow.members.next); }

  T& take_turn(Group& sender) {
    Group& flow = first_flow(sender);
    Link& link = first_link(flow);
    flow.unlink();
    sender.members.append(flow);
    sender.unlink();
    round_.append(sender);
    remove(link);
    return link.item_;
  }

  void remove(Link& link) {
    const bool is_last_of_flow = link.next == link.previous;
    link.unlink();
    link.queue_ = nullptr;
    --size_;
    if (is_last_of_flow) flows_.erase(link.share_.flow);
    const auto sender = senders_.find(link.share_.sender);
    if (--sender->second.size == 0) senders_.erase(sender);
  }

  TimerLink round_;
  std::unordered_map<uint64_t, Group> senders_;
  std::unordered_map<uint64_t, Group> flows_;
  size_t size_ = 0;
};

}  // namespace safegate::shard
