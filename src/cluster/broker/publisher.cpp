#include "cluster/broker/publisher.h"

#include <algorithm>

namespace safegate::cluster {
namespace {

constexpr amqp_channel_t kDeclaringChannel = 1;
constexpr Duration kRestAfterRefusal = 1s;

Broker::Confirmation confirmation_of(const net::AmqpPublisher::PublishResult& result) {
  using Kind = net::AmqpPublisher::PublishResult::Kind;
  if (result.kind == Kind::confirmed) return Broker::Confirmation::taken;
  return result.kind == Kind::refused ? Broker::Confirmation::no_queue : Broker::Confirmation::refused;
}

}  // namespace

Publisher::Publisher(const SessionContext& context, std::function<void()> on_declared)
    : BrokerConnection(context, "publishing"), on_declared_(std::move(on_declared)) {}

void Publisher::on_open() {
  open_channel(kDeclaringChannel);
  send(kDeclaringChannel, AMQP_EXCHANGE_DECLARE_METHOD,
       amqp_exchange_declare_t{
           .exchange = net::amqp_bytes_of(context_.settings.name), .type = net::amqp_bytes_of("direct"), .durable = 1});
}

bool Publisher::is_refusing(const Queue& queue) const {
  const auto channel = channels_.find(queue.key);
  return channel != channels_.end() &&
         (channel->second.state != Channel::State::usable || context_.loop.now() < channel->second.usable_from);
}

void Publisher::publish(const Queue& queue, std::string_view bytes, std::function<void(Broker::Confirmation)> done) {
  const std::string key = queue.is_stream() ? "" : queue.key;
  auto channel = channels_.find(key);
  if (channel == channels_.end()) {
    const auto number = static_cast<amqp_channel_t>(kDeclaringChannel + 1 + channels_.size());
    channel = channels_.emplace(key, Channel{number, {connection_, number}}).first;
  }
  channel->second.publisher.publish(
      {.exchange = context_.settings.name, .routing_key = queue.key, .body = bytes},
      [done = std::move(done)](const net::AmqpPublisher::PublishResult& result) { done(confirmation_of(result)); });
}

Instant Publisher::waiting_since() const {
  Instant oldest = kNever;
  for (const auto& [key, channel] : channels_) oldest = std::min(oldest, channel.publisher.waiting_since());
  return std::max(oldest, unblocked_);
}

void Publisher::on_method(amqp_channel_t number, const amqp_method_t& method) {
  if (method.id == AMQP_EXCHANGE_DECLARE_OK_METHOD && !std::exchange(has_declared_, true)) return on_declared_();
  const auto found = std::ranges::find(channels_, number, [](const auto& each) { return each.second.number; });
  if (found == channels_.end()) return;
  Channel& channel = found->second;
  if (method.id == AMQP_BASIC_NACK_METHOD && !found->first.empty()) {
    channel.state = Channel::State::refused;
  } else if (method.id == AMQP_CHANNEL_CLOSE_OK_METHOD) {
    channel.state = Channel::State::usable;
    channel.usable_from = context_.loop.now() + kRestAfterRefusal;
  }
  channel.publisher.on_method(method);
  // The channel is replaced, since RabbitMQ refuses it for ever if the queue's limit is lifted while the queue is full.
  if (channel.state == Channel::State::refused && channel.publisher.is_idle() && is_open()) {
    channel.state = Channel::State::closing;
    close_channel(number);
  }
}

void Publisher::on_blocked(bool is_blocked) {
  is_blocked_ = is_blocked;
  unblocked_ = context_.loop.now();
}

}  // namespace safegate::cluster
