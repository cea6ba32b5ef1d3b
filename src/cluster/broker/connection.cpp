#include "cluster/broker/connection.h"

#include <fmt/core.h>

namespace safegate::cluster {
namespace {

// The broker hands a dead machine's messages to the others after two missed heartbeats.
constexpr Duration kBrokerHeartbeat = 5s;

net::Dialer::Target target_of(const SessionContext& context) {
  return {context.broker.host, context.broker.port, context.broker.has_tls ? context.settings.tls_context : nullptr,
          std::make_shared<net::AddressPolicy>(), net::Purpose::configured};
}

}  // namespace

BrokerConnection::BrokerConnection(const SessionContext& context, std::string_view purpose)
    : context_(context),
      connection_(context.loop, context.resolver, target_of(context),
                  {context.broker.user, context.broker.password, context.broker.virtual_host, kBrokerHeartbeat,
                   fmt::format("safegate {} {} {}", context.settings.node, context.purpose, purpose)},
                  *this) {}

void BrokerConnection::open_channel(amqp_channel_t channel) {
  send(channel, AMQP_CHANNEL_OPEN_METHOD, amqp_channel_open_t{net::amqp_bytes_of("")});
}

void BrokerConnection::close_channel(amqp_channel_t channel) {
  send(channel, AMQP_CHANNEL_CLOSE_METHOD,
       amqp_channel_close_t{.reply_code = AMQP_REPLY_SUCCESS, .reply_text = net::amqp_bytes_of("")});
}

void BrokerConnection::fail(std::string_view what_the_broker_did) {
  context_.on_failure(
      fmt::format("The broker at {} port {} {}.", context_.broker.host, context_.broker.port, what_the_broker_did));
}

void BrokerConnection::on_frame(const amqp_frame_t& frame) {
  if (frame.frame_type != AMQP_FRAME_METHOD) return on_content(frame);
  const amqp_method_t& method = frame.payload.method;
  if (method.id != AMQP_CHANNEL_CLOSE_METHOD) return on_method(frame.channel, method);
  on_channel_error(frame.channel, *static_cast<const amqp_channel_close_t*>(method.decoded));
}

void BrokerConnection::on_channel_error(amqp_channel_t /*channel*/, const amqp_channel_close_t& error) {
  fail(fmt::format("answered {} {}", error.reply_code, net::amqp_text(error.reply_text)));
}

}  // namespace safegate::cluster
