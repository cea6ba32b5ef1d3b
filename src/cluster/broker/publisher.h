#pragma once

#include <deque>
#include <functional>
#include <string>

#include "cluster/broker/line.h"
#include "cluster/broker/queues.h"

namespace safegate::cluster {

// The line that declares the exchange and its queues, and then publishes to them. They share a channel, which keeps the
// order of what goes to one queue.
class Publisher final : public Line {
 public:
  Publisher(const Dial& dial, std::function<void()> on_declared);

  // Once it has declared. `confirmed` is called when a majority of brokers has the bytes, or never: a refusal fails the
  // line. It may publish. The caller bounds how much is unconfirmed.
  void publish(Queue queue, std::string_view bytes, std::function<void()> confirmed);

  bool has_declared() const { return has_declared_; }
  bool is_blocked() const { return is_blocked_; }
  uint64_t unconfirmed_bytes() const { return unconfirmed_bytes_; }
  // When the oldest unconfirmed message was sent, or a block ended if that is later. kNever if there is none.
  Instant waiting_since() const;

 private:
  struct Unconfirmed {
    // Null once it has been called.
    std::function<void()> confirmed;
    Instant sent;
    uint64_t bytes;
  };

  void on_open() override;
  void on_method(amqp_channel_t channel, const amqp_method_t& method) override;
  void on_blocked(bool is_blocked) override;
  void declare(Queue queue);
  void confirm(uint64_t tag, bool and_all_before);

  std::function<void()> on_declared_;
  bool has_declared_ = false;
  bool is_blocked_ = false;
  Instant unblocked_;
  std::deque<Unconfirmed> unconfirmed_;
  uint64_t first_tag_ = 1;
  uint64_t unconfirmed_bytes_ = 0;
};

}  // namespace safegate::cluster
