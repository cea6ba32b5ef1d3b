#pragma once

#include "base/timer_wheel.h"

namespace safegate::net {

// An object's place in at most one IntrusiveList. It leaves the list when it is destroyed.
template <typename T>
struct ListNode : TimerLink {
  explicit ListNode(T* object) : owner(object) {}

  T* owner;
};

// A list that owns nothing and allocates nothing. It is not thread-safe.
template <typename T>
class IntrusiveList {
 public:
  bool empty() const { return !head_.linked(); }
  T& front() const { return *static_cast<ListNode<T>*>(head_.next)->owner; }
  T& back() const { return *static_cast<ListNode<T>*>(head_.previous)->owner; }

  // Takes the link from any list that it is in.
  void push_back(ListNode<T>& link) {
    link.unlink();
    head_.append(link);
  }

  T& pop_front() {
    T& first = front();
    head_.next->unlink();
    return first;
  }

  // Visits the objects in order while `visit` returns true. `visit` may take the object that it is given out of the
  // list, but no other.
  template <typename Visit>
  void for_each(Visit visit) {
    for (TimerLink* link = head_.next; link != &head_;) {
      T& object = *static_cast<ListNode<T>*>(link)->owner;
      link = link->next;
      if (!visit(object)) return;
    }
  }

 private:
  TimerLink head_;
};

}  // namespace safegate::net
