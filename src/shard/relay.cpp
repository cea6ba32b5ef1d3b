#include "shard/relay.h"

namespace safegate::shard {
namespace {

constexpr size_t kRelayCapacity = 1024;

}  // namespace

struct Relay::Channel {
  Channel(net::Loop& from, net::Loop& to) : there(from, to, kRelayCapacity), back(to, from, kRelayCapacity) {}

  net::Outbox<Parcel*> there;
  net::Outbox<Parcel*> back;
};

// It belongs to whichever thread it was last handed to.
struct Relay::Parcel final : engine::Waiter {
  void on_verdict(uint64_t /*ticket*/, engine::Verdict given, const MessageId& given_id) override {
    verdict = given;
    id = given_id;
    channel->back.put(this);
  }

  Channel* channel = nullptr;
  uint32_t store = 0;
  std::shared_ptr<Content> content;
  engine::Terms terms;
  engine::Waiter* sender = nullptr;
  uint64_t ticket = 0;
  engine::Verdict verdict = engine::Verdict::stored;
  MessageId id;
};

Relay::Relay(net::Loop& loop, IntakeOf own_intake) : loop_(loop), own_intake_(std::move(own_intake)) {}

Relay::~Relay() = default;

void Relay::send(Relay& to, uint32_t store, std::shared_ptr<Content> content, engine::Terms terms,
                 engine::Waiter& waiter, uint64_t ticket) {
  std::unique_ptr<Channel>& channel = outgoing_[&to];
  if (!channel) {
    channel = std::make_unique<Channel>(loop_, to.loop_);
    to.loop_.post([&to, opened = channel.get()] { to.incoming_.push_back(opened); });
  }
  if (spare_parcels_.empty()) spare_parcels_.push_back(parcels_.emplace_back(std::make_unique<Parcel>()).get());
  Parcel& parcel = *spare_parcels_.back();
  spare_parcels_.pop_back();
  parcel.channel = channel.get();
  parcel.store = store;
  parcel.content = std::move(content);
  parcel.terms = std::move(terms);
  parcel.sender = &waiter;
  parcel.ticket = ticket;
  channel->there.put(&parcel);
}

void Relay::poll() {
  Parcel* parcel = nullptr;
  for (Channel* channel : incoming_) {
    while (channel->there.take(parcel)) {
      own_intake_(parcel->store).accept(std::move(parcel->content), std::move(parcel->terms), *parcel, 0);
    }
  }
  for (const auto& [peer, channel] : outgoing_) {
    while (channel->back.take(parcel)) {
      parcel->sender->on_verdict(parcel->ticket, parcel->verdict, parcel->id);
      spare_parcels_.push_back(parcel);
    }
  }
}

}  // namespace safegate::shard
