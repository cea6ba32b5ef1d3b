#pragma once

#include <cstdint>
#include <memory>

#include "base/message_id.h"
#include "message/content.h"

namespace safegate::engine {

// A store's answer to one step.
enum class Verdict : uint8_t {
  stored,
  conflict,  // The copy has changed or gone since its receipt was given.
  full,
};

// Hears the verdict on a step, on the shard's thread, once it is on disk or refused. It must outlive the commit.
class Waiter {
 public:
  virtual void on_verdict(uint64_t ticket, Verdict verdict, const MessageId& id) = 0;

 protected:
  ~Waiter() = default;
};

// How an input hands a message to its shard.
class Intake {
 public:
  // The input sets arrival.input and arrival.hops, and the shard sets the time. The verdict never comes from within
  // this call.
  virtual void accept(std::shared_ptr<Content> content, Waiter& waiter, uint64_t ticket) = 0;

 protected:
  ~Intake() = default;
};

}  // namespace safegate::engine
