#include "cluster/broker/consumer.h"

#include <algorithm>
#include <span>

namespace safegate::cluster {
namespace {

using net::amqp_bytes_of;

constexpr amqp_channel_t kRequestChannel = 1;
constexpr std::string_view kStreamOffset = "x-stream-offset", kConsumerTag = "safegate";

amqp_field_value_t field_of(int64_t number) { return {AMQP_FIELD_KIND_I64, {.i64 = number}}; }
amqp_field_value_t field_of(bool flag) { return {AMQP_FIELD_KIND_BOOLEAN, {.boolean = flag ? 1 : 0}}; }
amqp_field_value_t field_of(const std::string& text) { return {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_bytes_of(text)}}; }

uint64_t offset_in(const amqp_basic_properties_t& properties) {
  if ((properties._flags & AMQP_BASIC_HEADERS_FLAG) == 0) return 0;
  for (const amqp_table_entry_t& entry : std::span(properties.headers.entries, properties.headers.num_entries)) {
    if (net::amqp_text(entry.key) == kStreamOffset) return entry.value.value.u64;
  }
  return 0;
}

Consumer::OnCount ignoring_count(std::function<void()> done) {
  return [done = std::move(done)](std::optional<Broker::Count>) { done(); };
}

}  // namespace

Consumer::Consumer(const SessionContext& context, std::function<void()> on_opened)
    : BrokerConnection(context, "reading"), on_opened_(std::move(on_opened)) {}

void Consumer::on_open() {
  open_channel(kRequestChannel);
  on_opened_();
}

// Requests go one at a time, since one for a missing queue closes their channel.
void Consumer::ask(Request request) {
  requests_.push_back(std::move(request));
  if (requests_.size() > 1) return;
  request_sent_ = context_.loop.now();
  requests_.front().send();
}

void Consumer::complete(std::optional<Broker::Count> count) {
  const OnCount done = std::move(requests_.front().done);
  requests_.pop_front();
  request_sent_ = context_.loop.now();
  if (!requests_.empty()) requests_.front().send();
  done(count);
}

void Consumer::declare(const Queue& queue, std::function<void()> done) {
  const auto send_it = [this, queue] {
    const std::string name = name_of(queue);
    const QueueArguments arguments = arguments_of(queue.kind, context_.settings.name);
    std::vector<amqp_table_entry_t> entries;
    for (const auto& [key, value] : arguments) {
      entries.push_back({amqp_bytes_of(key), std::visit([](const auto& each) { return field_of(each); }, value)});
    }
    send(kRequestChannel, AMQP_QUEUE_DECLARE_METHOD,
         amqp_queue_declare_t{.queue = amqp_bytes_of(name),
                              .durable = 1,
                              .arguments = {static_cast<int>(entries.size()), entries.data()}});
    send(kRequestChannel, AMQP_QUEUE_BIND_METHOD,
         amqp_queue_bind_t{.queue = amqp_bytes_of(name),
                           .exchange = amqp_bytes_of(context_.settings.name),
                           .routing_key = amqp_bytes_of(queue.key)});
  };
  ask({send_it, AMQP_QUEUE_BIND_OK_METHOD, ignoring_count(std::move(done))});
}

void Consumer::count(const Queue& queue, OnCount done) {
  const auto send_it = [this, name = name_of(queue)] {
    send(kRequestChannel, AMQP_QUEUE_DECLARE_METHOD, amqp_queue_declare_t{.queue = amqp_bytes_of(name), .passive = 1});
  };
  ask({send_it, AMQP_QUEUE_DECLARE_OK_METHOD, std::move(done), true});
}

void Consumer::erase(const Queue& queue, std::function<void()> done) {
  const auto send_it = [this, name = name_of(queue)] {
    send(kRequestChannel, AMQP_QUEUE_DELETE_METHOD, amqp_queue_delete_t{.queue = amqp_bytes_of(name)});
  };
  ask({send_it, AMQP_QUEUE_DELETE_OK_METHOD, ignoring_count(std::move(done)), true});
}

// The broker keeps order only within a channel, so each is asked for a flow that it already has.
void Consumer::flush(std::function<void()> done) {
  send_acknowledgements();
  const auto flush_channel = [this](amqp_channel_t number) {
    send(number, AMQP_CHANNEL_FLOW_METHOD, amqp_channel_flow_t{.active = 1});
    ++unflushed_channels_;
  };
  const auto send_it = [this, flush_channel] {
    flush_channel(kRequestChannel);
    for (const auto& [number, channel] : channels_) {
      if (channel.reader != 0) flush_channel(number);
    }
  };
  ask({send_it, AMQP_CHANNEL_FLOW_OK_METHOD, ignoring_count(std::move(done))});
}

void Consumer::on_channel_error(amqp_channel_t number, const amqp_channel_close_t& error) {
  // The broker gives the same code for a queue that it cannot reach.
  if (number != kRequestChannel || requests_.empty() || !requests_.front().may_be_missing ||
      !net::amqp_text(error.reply_text).starts_with("NOT_FOUND - no queue")) {
    return BrokerConnection::on_channel_error(number, error);
  }
  send(kRequestChannel, AMQP_CHANNEL_CLOSE_OK_METHOD, amqp_channel_close_ok_t{});
  open_channel(kRequestChannel);
  complete(std::nullopt);
}

void Consumer::read(Broker::Reader reader, const Queue& queue, uint16_t window, uint64_t offset,
                    std::function<void(Broker::Delivery&&)> on_delivery) {
  amqp_channel_t number = kRequestChannel + 1;
  while (channels_.contains(number)) ++number;
  const Channel& channel = channels_[number] = {reader, name_of(queue), std::move(on_delivery)};
  open_channel(number);
  send(number, AMQP_BASIC_QOS_METHOD, amqp_basic_qos_t{.prefetch_count = window});
  amqp_table_entry_t from{amqp_bytes_of(kStreamOffset), field_of(static_cast<int64_t>(offset))};
  send(number, AMQP_BASIC_CONSUME_METHOD,
       amqp_basic_consume_t{.queue = amqp_bytes_of(channel.name),
                            .consumer_tag = amqp_bytes_of(kConsumerTag),
                            .arguments = {queue.is_stream() ? 1 : 0, &from}});
}

std::map<amqp_channel_t, Consumer::Channel>::iterator Consumer::channel_of(Broker::Reader reader) {
  if (reader == 0) return channels_.end();
  return std::ranges::find(channels_, reader, [](const auto& each) { return each.second.reader; });
}

void Consumer::cancel(Broker::Reader reader) {
  if (const auto channel = channel_of(reader); channel != channels_.end())
    send(channel->first, AMQP_BASIC_CANCEL_METHOD, amqp_basic_cancel_t{amqp_bytes_of(kConsumerTag)});
}

// The callback stays until the broker has agreed, since this call may come from within it.
void Consumer::close_reader(Broker::Reader reader) {
  const auto channel = channel_of(reader);
  if (channel == channels_.end()) return;
  send_acknowledgements();
  channel->second.reader = 0;
  close_channel(channel->first);
}

void Consumer::pause(bool paused) {
  if (std::exchange(is_paused_, paused) == paused) return;
  request_sent_ = context_.loop.now();
  connection_.pause_reading(paused);
}

void Consumer::on_method(amqp_channel_t number, const amqp_method_t& method) {
  if (number == kRequestChannel || method.id == AMQP_CHANNEL_FLOW_OK_METHOD) {
    if (requests_.empty() || method.id != requests_.front().answer) return;
    if (method.id == AMQP_CHANNEL_FLOW_OK_METHOD && --unflushed_channels_ > 0) return;
    if (method.id != AMQP_QUEUE_DECLARE_OK_METHOD) return complete(Broker::Count());
    const auto& answer = *static_cast<const amqp_queue_declare_ok_t*>(method.decoded);
    return complete(Broker::Count{answer.message_count, answer.consumer_count});
  }
  const auto found = channels_.find(number);
  if (found == channels_.end()) return;
  Channel& channel = found->second;
  if (method.id == AMQP_BASIC_DELIVER_METHOD) {
    const auto& delivery = *static_cast<const amqp_basic_deliver_t*>(method.decoded);
    channel.arriving = {delivery.delivery_tag, delivery.redelivered != 0};
  } else if (method.id == AMQP_CHANNEL_CLOSE_OK_METHOD) {
    channels_.erase(found);
  } else if (method.id == AMQP_BASIC_CANCEL_METHOD && channel.reader != 0) {
    fail("has stopped sending from " + channel.name);
  }
}

void Consumer::on_content(const amqp_frame_t& frame) {
  const auto found = channels_.find(frame.channel);
  if (found == channels_.end() || found->second.reader == 0) return;
  Channel& channel = found->second;
  if (frame.frame_type == AMQP_FRAME_HEADER) {
    channel.size = frame.payload.properties.body_size;
    channel.arriving.offset = offset_in(*static_cast<const amqp_basic_properties_t*>(frame.payload.properties.decoded));
  } else if (frame.frame_type == AMQP_FRAME_BODY) {
    channel.arriving.bytes.append(net::amqp_text(frame.payload.body_fragment));
  }
  if (channel.arriving.bytes.size() < channel.size) return;
  channel.held.insert(channel.held.end(), channel.arriving.tag);
  channel.on_delivery(std::exchange(channel.arriving, {}));
}

void Consumer::acknowledge(Broker::Reader reader, uint64_t tag) {
  const auto channel = channel_of(reader);
  if (channel == channels_.end()) return;
  channel->second.held.erase(tag);
  channel->second.done.push_back(tag);
  if (!acknowledging_.armed()) context_.loop.soon(acknowledging_);
}

// Each acknowledgement costs the broker a command in its log, so one covers all that came before the first that is
// still held.
void Consumer::send_acknowledgements() {
  if (!is_open()) return;
  for (auto& [number, channel] : channels_) {
    std::ranges::sort(channel.done);
    auto rest =
        channel.held.empty() ? channel.done.end() : std::ranges::lower_bound(channel.done, *channel.held.begin());
    if (rest != channel.done.begin()) send(number, AMQP_BASIC_ACK_METHOD, amqp_basic_ack_t{*(rest - 1), 1});
    for (; rest != channel.done.end(); ++rest) send(number, AMQP_BASIC_ACK_METHOD, amqp_basic_ack_t{*rest, 0});
    channel.done.clear();
  }
}

}  // namespace safegate::cluster
