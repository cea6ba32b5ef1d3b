#include "cluster_simulation/broker_client.h"

#include <deque>

#include "base/check.h"

namespace safegate::simulation {
namespace {

constexpr Duration kHeartbeatTimeout = 10s;
// Each queue's publishes have a channel of the queue's name. All else keeps its order on this one.
constexpr const char* kReadingChannel = "";

}  // namespace

// What is on its way in one session. It outlives the client, since the broker may still get some of it.
class BrokerClient::Link : public std::enable_shared_from_this<Link> {
 public:
  explicit Link(BrokerClient& owner) : client(&owner), sim_(owner.sim_), server_(owner.server_), path_(owner.path_) {}

  void to_server(const std::string& channel, std::function<void(Link&, FakeBroker&)> action) {
    send(upward_[channel], [this, action = std::move(action)] {
      if (server_.is_open(session)) action(*this, server_);
    });
  }

  void to_client(const std::string& channel, std::function<void(BrokerClient&)> action) {
    send(downward_[channel], [this, action = std::move(action)] {
      if (client == nullptr) return;
      client->loop_.wake();
      action(*client);
    });
  }

  void close() {
    client = nullptr;
    is_paused = false;
    for (auto& [name, channel] : upward_) {
      const size_t kept = sim_.below(channel.actions.size() + 1);
      if (kept > 0 && !name.empty()) sim_.cover("a publish that outlived its session");
      for (size_t i = kept; i < channel.actions.size(); ++i) channel.actions[i] = [] {};
    }
    to_server(kReadingChannel, [](Link& link, FakeBroker& server) { server.end_session(link.session); });
  }

  BrokerClient* client;
  FakeBroker::Session session = 0;
  bool is_paused = false;

 private:
  struct Channel {
    std::deque<Done> actions;
    Instant last_arrival;
  };

  void send(Channel& channel, Done action) {
    const Duration delay = sim_.up_to(path_.latency) + (sim_.below(300) == 0 ? sim_.up_to(path_.longest_stall) : 0s);
    channel.last_arrival = std::max(channel.last_arrival, sim_.now + delay);
    channel.actions.push_back(std::move(action));
    arrive_at(channel.last_arrival, channel);
  }

  void arrive_at(Instant time, Channel& channel) {
    sim_.after(time - sim_.now, SimulationContext::Lifetime::world, [this, self = shared_from_this(), &channel] {
      if (sim_.now < path_.cut_until) return arrive_at(path_.cut_until, channel);
      if (is_paused && &channel == &downward_[kReadingChannel]) return arrive_at(sim_.now + 20ms, channel);
      const Done action = std::move(channel.actions.front());
      channel.actions.pop_front();
      action();
    });
  }

  SimulationContext& sim_;
  FakeBroker& server_;
  const NetworkPath& path_;
  std::map<std::string, Channel> upward_;
  std::map<std::string, Channel> downward_;
};

void BrokerClient::start(Observer& observer) {
  observer_ = &observer;
  loop_.after(sim_.up_to(4 * path_.latency), [this] { connect(); });
}

void BrokerClient::connect() {
  if (sim_.now < path_.cut_until) return loop_.after(500ms, [this] { connect(); });
  link_ = std::make_shared<Link>(*this);
  link_->session = server_.open_session([link = link_] {
    link->to_client("closing", [](BrokerClient& client) { client.fail("The broker has closed the connection."); });
  });
  observer_->on_connected();
}

void BrokerClient::leave_session() {
  if (link_) std::exchange(link_, nullptr)->close();
  awaited_ = {};
}

void BrokerClient::fail(const std::string& reason) {
  if (!link_) return;
  sim_.trace("session {} ends. {}", link_->session, reason);
  // The callback that is calling must last until it returns.
  loop_.post([former = std::make_shared<Awaited>(std::move(awaited_))] {});
  leave_session();
  loop_.after(100ms + sim_.up_to(4 * path_.latency), [this] { connect(); });
  observer_->on_disconnected();
}

void BrokerClient::on_cut() {
  if (!link_ || path_.cut_until < sim_.now + kHeartbeatTimeout) return;
  sim_.after(kHeartbeatTimeout, SimulationContext::Lifetime::world,
             [&server = server_, session = link_->session] { server.end_session(session); });
  loop_.after(kHeartbeatTimeout + sim_.up_to(5s), [this, link = link_] {
    if (link == link_) fail("The broker does not answer.");
  });
}

std::optional<std::string_view> BrokerClient::trouble() const {
  if (!link_) return "No broker can be reached.";
  if (!awaited_.publishes.empty() && awaited_.publishes.begin()->second.first < sim_.now - 5s)
    return "The broker has confirmed nothing for five seconds.";
  return std::nullopt;
}

BrokerClient::Link& BrokerClient::link() {
  SAFEGATE_CHECK(link_ != nullptr);
  return *link_;
}

void BrokerClient::ask(std::function<std::optional<Count>(FakeBroker&)> request, OnCount done) {
  awaited_.requests[++last_number_] = std::move(done);
  link().to_server(kReadingChannel,
                   [request = std::move(request), number = last_number_](Link& link, FakeBroker& server) {
                     link.to_client(kReadingChannel, [number, count = request(server)](BrokerClient& client) {
                       client.awaited_.requests.extract(number).mapped()(count);
                     });
                   });
}

void BrokerClient::declare(const cluster::Queue& queue, Done done) {
  const auto request = [queue](FakeBroker& server) {
    server.declare(queue);
    return server.count(queue);
  };
  ask(request, [done = std::move(done)](std::optional<Count>) { done(); });
}

void BrokerClient::count(const cluster::Queue& queue, OnCount done) {
  ask([queue](FakeBroker& server) { return server.count(queue); }, std::move(done));
}

void BrokerClient::erase(const cluster::Queue& queue, Done done) {
  const auto request = [queue](FakeBroker& server) {
    server.erase(queue);
    return std::nullopt;
  };
  ask(request, [done = std::move(done)](std::optional<Count>) { done(); });
}

void BrokerClient::flush(Done done) {
  ask([](FakeBroker&) { return std::nullopt; }, [done = std::move(done)](std::optional<Count>) { done(); });
}

void BrokerClient::publish(const cluster::Queue& queue, std::string_view bytes,
                           std::function<void(Confirmation)> done) {
  awaited_.publishes[++last_number_] = {sim_.now, std::move(done)};
  link().to_server(queue.key, [queue, body = std::string(bytes), number = last_number_](Link& link,
                                                                                        FakeBroker& server) {
    link.to_client(queue.key, [key = queue.key, number, answer = server.publish(queue, body)](BrokerClient& client) {
      if (answer == Confirmation::refused) client.awaited_.refusing_until[key] = client.sim_.now + 1s;
      client.awaited_.publishes.extract(number).mapped().second(answer);
    });
  });
}

bool BrokerClient::is_refusing(const cluster::Queue& queue) const {
  const auto until = awaited_.refusing_until.find(queue.key);
  return until != awaited_.refusing_until.end() && sim_.now < until->second;
}

cluster::Broker::Reader BrokerClient::read(const cluster::Queue& queue, uint16_t window, uint64_t offset,
                                           std::function<void(Delivery&&)> on_delivery) {
  const Reader reader = ++last_number_;
  awaited_.readers[reader] = std::move(on_delivery);
  link().to_server(kReadingChannel, [=](Link& link, FakeBroker& server) {
    const auto deliver = [self = link.shared_from_this(), reader](Delivery delivery) {
      self->to_client(kReadingChannel, [reader, delivery = std::move(delivery)](BrokerClient& client) mutable {
        const auto found = client.awaited_.readers.find(reader);
        // The callback is copied, since it may close its own reader.
        if (found != client.awaited_.readers.end()) std::function(found->second)(std::move(delivery));
      });
    };
    server.read(queue, {link.session, reader, window, offset, deliver});
  });
  return reader;
}

void BrokerClient::acknowledge(Reader reader, uint64_t tag) {
  if (!awaited_.readers.contains(reader)) return;
  link().to_server(kReadingChannel,
                   [=](Link& link, FakeBroker& server) { server.acknowledge(link.session, reader, tag); });
}

void BrokerClient::cancel(Reader reader) {
  link().to_server(kReadingChannel, [=](Link& link, FakeBroker& server) { server.cancel(link.session, reader); });
}

void BrokerClient::close(Reader reader) {
  awaited_.readers.erase(reader);
  link().to_server(kReadingChannel, [=](Link& link, FakeBroker& server) { server.close(link.session, reader); });
}

void BrokerClient::pause(bool paused) { link().is_paused = paused; }

}  // namespace safegate::simulation
