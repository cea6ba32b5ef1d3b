#pragma once

#include <map>
#include <memory>
#include <string>

#include "cluster_simulation/fake_broker.h"
#include "cluster_simulation/simulated_loop.h"

namespace safegate::simulation {

// The way between one machine and the broker.
struct NetworkPath {
  Duration latency{};
  // One packet in a few hundred takes up to this much longer.
  Duration longest_stall{};
  // Nothing passes before this time.
  Instant cut_until;
};

// A loop's sessions with the FakeBroker, over a network that delays, and that cuts off what a closing session had on
// its way. It gives up as the AMQP client does. Its node owns it, and its arguments must outlive it.
class BrokerClient final : public cluster::Broker {
 public:
  BrokerClient(SimulationContext& sim, FakeBroker& server, SimulatedLoop& loop, const NetworkPath& path)
      : sim_(sim), server_(server), loop_(loop), path_(path) {}
  ~BrokerClient() override { leave_session(); }

  // Call this when the path has been cut. Both sides end the session if their heartbeats are missed.
  void on_cut();

  void start(Observer& observer) override;
  bool is_connected() const override { return link_ != nullptr; }
  std::optional<std::string_view> trouble() const override;
  void fail(const std::string& reason) override;
  void declare(const cluster::Queue& queue, Done done) override;
  void count(const cluster::Queue& queue, std::function<void(std::optional<Count>)> done) override;
  void erase(const cluster::Queue& queue, Done done) override;
  void publish(const cluster::Queue& queue, std::string_view bytes, std::function<void(Confirmation)> done) override;
  bool is_refusing(const cluster::Queue& queue) const override;
  Reader read(const cluster::Queue& queue, uint16_t window, uint64_t offset,
              std::function<void(Delivery&&)> on_delivery) override;
  void acknowledge(Reader reader, uint64_t tag) override;
  void cancel(Reader reader) override;
  void close(Reader reader) override;
  void pause(bool paused) override;
  void flush(Done done) override;

 private:
  class Link;
  using OnCount = std::function<void(std::optional<Count>)>;

  // The callbacks of the present session, which end with it.
  struct Awaited {
    std::map<uint64_t, OnCount> requests;
    std::map<uint64_t, std::pair<Instant, std::function<void(Confirmation)>>> publishes;
    std::map<Reader, std::function<void(Delivery&&)>> readers;
    std::map<std::string, Instant> refusing_until;
  };

  void connect();
  void leave_session();
  Link& link();
  void ask(std::function<std::optional<Count>(FakeBroker&)> request, OnCount done);

  SimulationContext& sim_;
  FakeBroker& server_;
  SimulatedLoop& loop_;
  const NetworkPath& path_;
  Observer* observer_ = nullptr;
  std::shared_ptr<Link> link_;
  Awaited awaited_;
  uint64_t last_number_ = 0;
};

}  // namespace safegate::simulation
