#pragma once

#include <functional>
#include <map>
#include <string>

#include "cluster/broker/broker.h"
#include "cluster/broker/connection.h"
#include "net/amqp_publisher.h"

namespace safegate::cluster {

// The connection that declares the cluster's exchange, and publishes to it. The AmqpBroker's session owns it; call it
// only on that loop's thread.
class Publisher final : public BrokerConnection {
 public:
  Publisher(const SessionContext& context, std::function<void()> on_declared);

  // These are as Broker's. Call them only once has_declared().
  void publish(const Queue& queue, std::string_view bytes, std::function<void(Broker::Confirmation)> done);
  bool is_refusing(const Queue& queue) const;

  bool has_declared() const { return has_declared_; }
  bool is_blocked() const { return is_blocked_; }
  // When the oldest unconfirmed message was sent, or a block ended if that is later. kNever if there is none.
  Instant waiting_since() const;

 private:
  // Each quorum queue has a channel, which is replaced after the queue has been full. The streams share one.
  struct Channel {
    enum class State : uint8_t { usable, refused, closing };

    amqp_channel_t number;
    net::AmqpPublisher publisher;
    State state = State::usable;
    Instant usable_from;
  };

  void on_open() override;
  void on_method(amqp_channel_t number, const amqp_method_t& method) override;
  void on_blocked(bool is_blocked) override;

  std::function<void()> on_declared_;
  bool has_declared_ = false;
  bool is_blocked_ = false;
  Instant unblocked_;
  // The channels by their queues' keys. That of the streams is empty.
  std::map<std::string, Channel> channels_;
};

}  // namespace safegate::cluster
