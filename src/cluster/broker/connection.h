#pragma once

#include <functional>
#include <string>

#include "cluster/settings.h"
#include "net/amqp_connection.h"

namespace safegate::cluster {

// What the connections of one session share. All of it must outlive them.
struct SessionContext {
  net::Loop& loop;
  net::Resolver& resolver;
  const Settings& settings;
  const BrokerAddress& broker;
  std::string_view purpose;
  // Receives the reason for a failure. It must close every connection, and leave their destruction to Loop::dispose.
  std::function<void(const std::string&)> on_failure;
};

// One connection to the broker, on which anything unexpected is a failure of the whole session. The AmqpBroker's
// session owns it; call it only on that loop's thread.
class BrokerConnection : private net::AmqpConnection::Observer {
 public:
  void close() { connection_.close(); }
  // Ends the whole session.
  void fail(std::string_view what_the_broker_did);
  bool is_open() const { return connection_.is_open(); }

 protected:
  BrokerConnection(const SessionContext& context, std::string_view purpose);
  ~BrokerConnection() = default;

  void on_open() override = 0;
  void on_blocked(bool /*is_blocked*/) override {}
  virtual void on_method(amqp_channel_t channel, const amqp_method_t& method) = 0;
  virtual void on_content(const amqp_frame_t& /*frame*/) {}
  // The broker has closed a channel.
  virtual void on_channel_error(amqp_channel_t channel, const amqp_channel_close_t& error);

  template <typename Fields>
  void send(amqp_channel_t channel, amqp_method_number_t method, Fields fields) {
    connection_.send(channel, method, &fields);
  }
  void open_channel(amqp_channel_t channel);
  void close_channel(amqp_channel_t channel);

  const SessionContext& context_;
  net::AmqpConnection connection_;

 private:
  void on_frame(const amqp_frame_t& frame) override;
  void on_lost(const net::AmqpDisconnect& loss) override { context_.on_failure(loss.reason); }
};

}  // namespace safegate::cluster
