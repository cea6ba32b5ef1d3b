#include "cluster/broker/publisher.h"

#include <fmt/core.h>

namespace safegate::cluster {
namespace {

using net::amqp_bytes_of;

constexpr amqp_channel_t kPublishingChannel = 1;

amqp_field_value_t field_of(int64_t number) { return {AMQP_FIELD_KIND_I64, {.i64 = number}}; }
amqp_field_value_t field_of(bool flag) { return {AMQP_FIELD_KIND_BOOLEAN, {.boolean = flag ? 1 : 0}}; }
amqp_field_value_t field_of(const std::string& text) { return {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_bytes_of(text)}}; }

}  // namespace

Publisher::Publisher(const Dial& dial, std::function<void()> on_declared)
    : Line(dial, "publishing"), on_declared_(std::move(on_declared)) {}

// The broker takes a channel's methods in order, so the answer to the last speaks for all.
void Publisher::on_open() {
  open_channel(kPublishingChannel);
  send(kPublishingChannel, AMQP_EXCHANGE_DECLARE_METHOD,
       amqp_exchange_declare_t{
           .exchange = amqp_bytes_of(dial_.settings.name), .type = amqp_bytes_of("direct"), .durable = 1});
  for (Queue queue = 0; queue < kQueues; ++queue) declare(queue);
  send(kPublishingChannel, AMQP_CONFIRM_SELECT_METHOD, amqp_confirm_select_t{});
}

void Publisher::declare(Queue queue) {
  const std::string& exchange = dial_.settings.name;
  const std::string name = name_in(exchange, queue);
  const Arguments arguments = arguments_of(queue, exchange);
  std::vector<amqp_table_entry_t> entries;
  for (const auto& [key, value] : arguments) {
    entries.push_back({amqp_bytes_of(key), std::visit([](const auto& each) { return field_of(each); }, value)});
  }
  send(
      kPublishingChannel, AMQP_QUEUE_DECLARE_METHOD,
      amqp_queue_declare_t{
          .queue = amqp_bytes_of(name), .durable = 1, .arguments = {static_cast<int>(entries.size()), entries.data()}});
  send(kPublishingChannel, AMQP_QUEUE_BIND_METHOD,
       amqp_queue_bind_t{.queue = amqp_bytes_of(name),
                         .exchange = amqp_bytes_of(exchange),
                         .routing_key = amqp_bytes_of(key_of(queue))});
}

void Publisher::publish(Queue queue, std::string_view bytes, std::function<void()> confirmed) {
  send(
      kPublishingChannel, AMQP_BASIC_PUBLISH_METHOD,
      amqp_basic_publish_t{
          .exchange = amqp_bytes_of(dial_.settings.name), .routing_key = amqp_bytes_of(key_of(queue)), .mandatory = 1});
  amqp_basic_properties_t properties{._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
                                     .delivery_mode = AMQP_DELIVERY_PERSISTENT};
  connection_.send_content(kPublishingChannel, properties, bytes);
  unconfirmed_.push_back({std::move(confirmed), dial_.loop.now(), bytes.size()});
  unconfirmed_bytes_ += bytes.size();
}

Instant Publisher::waiting_since() const {
  return unconfirmed_.empty() ? kNever : std::max(unconfirmed_.front().sent, unblocked_);
}

void Publisher::on_method(amqp_channel_t /*channel*/, const amqp_method_t& method) {
  if (method.id == AMQP_BASIC_ACK_METHOD) {
    const auto& ack = *static_cast<const amqp_basic_ack_t*>(method.decoded);
    confirm(ack.delivery_tag, ack.multiple != 0);
  } else if (method.id == AMQP_BASIC_NACK_METHOD) {
    fail("did not take a message");
  } else if (method.id == AMQP_BASIC_RETURN_METHOD) {
    // A confirm follows, and must not be believed.
    const auto& returned = *static_cast<const amqp_basic_return_t*>(method.decoded);
    fail(fmt::format("has no queue for {}", net::amqp_text(returned.routing_key)));
  } else if (method.id == AMQP_CONFIRM_SELECT_OK_METHOD) {
    has_declared_ = true;
    on_declared_();
  }
}

void Publisher::confirm(uint64_t tag, bool and_all_before) {
  if (tag < first_tag_ || tag - first_tag_ >= unconfirmed_.size()) return;
  const size_t last = tag - first_tag_;
  for (size_t i = and_all_before ? 0 : last; i <= last && is_open(); ++i) {
    unconfirmed_bytes_ -= std::exchange(unconfirmed_[i].bytes, 0);
    if (const auto confirmed = std::exchange(unconfirmed_[i].confirmed, nullptr)) confirmed();
  }
  for (; !unconfirmed_.empty() && !unconfirmed_.front().confirmed; ++first_tag_) unconfirmed_.pop_front();
}

void Publisher::on_blocked(bool is_blocked) {
  is_blocked_ = is_blocked;
  unblocked_ = dial_.loop.now();
}

}  // namespace safegate::cluster
