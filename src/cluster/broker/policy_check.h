#pragma once

#include <optional>

#include "cluster/context.h"

namespace safegate::cluster {

// Finds the two policies that override a queue's own arguments and lose its messages. AMQP cannot read policies, so it
// watches what they do to the canary: a queue that asks to refuse all but its first message, and that nothing reads.
// The Replica owns it across sessions; call it only on that loop's thread.
class PolicyCheck {
 public:
  explicit PolicyCheck(const LoopContext& context) : context_(context) {}

  // Call this often once the session has declared the canary. It asks the broker about once a second.
  void run();
  void on_disconnected();

  // Whether the work queues are known to keep what they take.
  bool are_queues_safe() const { return overflow_ == Overflow::refuses && context_.now() >= expires_until_; }

 private:
  enum class Overflow : uint8_t { unknown, refuses, drops };

  void ask(int tries_left);
  void on_canary_gone();

  const LoopContext& context_;
  Instant ask_at_;
  Overflow overflow_ = Overflow::unknown;
  bool is_canary_gone_ = false;
  std::optional<Instant> last_gone_;
  Instant expires_until_;
};

}  // namespace safegate::cluster
