#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "cluster/broker/broker.h"
#include "cluster/broker/connection.h"

namespace safegate::cluster {

// The connection that reads queues, each on a channel of its own, and that declares, counts and erases them. It never
// publishes, so the broker never blocks it. The AmqpBroker's session owns it; call it only on that loop's thread, and
// only while it is open. Its methods are as Broker's.
class Consumer final : public BrokerConnection {
 public:
  using OnCount = std::function<void(std::optional<Broker::Count>)>;

  Consumer(const SessionContext& context, std::function<void()> on_opened);

  void declare(const Queue& queue, std::function<void()> done);
  void count(const Queue& queue, OnCount done);
  void erase(const Queue& queue, std::function<void()> done);
  void flush(std::function<void()> done);

  void read(Broker::Reader reader, const Queue& queue, uint16_t window, uint64_t offset,
            std::function<void(Broker::Delivery&&)> on_delivery);
  void acknowledge(Broker::Reader reader, uint64_t tag);
  void cancel(Broker::Reader reader);
  void close_reader(Broker::Reader reader);
  void pause(bool paused);

  // When the request that is under way was sent, or kNever if there is none or the connection is paused.
  Instant waiting_since() const { return requests_.empty() || is_paused_ ? kNever : request_sent_; }

 private:
  struct Request {
    std::function<void()> send;
    // The method that completes it.
    amqp_method_number_t answer;
    OnCount done;
    bool may_be_missing = false;
  };

  struct Channel {
    // The reader is zero while the channel closes.
    Broker::Reader reader = 0;
    std::string name;
    std::function<void(Broker::Delivery&&)> on_delivery;
    std::set<uint64_t> held;
    std::vector<uint64_t> done;
    Broker::Delivery arriving;
    uint64_t size = 0;
  };

  void on_open() override;
  void on_method(amqp_channel_t number, const amqp_method_t& method) override;
  void on_content(const amqp_frame_t& frame) override;
  void on_channel_error(amqp_channel_t number, const amqp_channel_close_t& error) override;

  void ask(Request request);
  void complete(std::optional<Broker::Count> count);
  void send_acknowledgements();
  std::map<amqp_channel_t, Channel>::iterator channel_of(Broker::Reader reader);
  std::string name_of(const Queue& queue) const { return context_.settings.name + '.' + queue.key; }

  std::function<void()> on_opened_;
  std::deque<Request> requests_;
  Instant request_sent_;
  std::map<amqp_channel_t, Channel> channels_;
  size_t unflushed_channels_ = 0;
  bool is_paused_ = false;
  Timer acknowledging_{[this] { send_acknowledgements(); }};
};

}  // namespace safegate::cluster
