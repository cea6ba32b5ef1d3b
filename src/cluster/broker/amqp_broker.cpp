#include "cluster/broker/amqp_broker.h"

#include "base/log.h"
#include "base/random.h"
#include "cluster/broker/consumer.h"
#include "cluster/broker/publisher.h"

namespace safegate::cluster {
namespace {

constexpr Duration kCheckPeriod = 250ms;
// A quorum queue elects a new leader well within kUnreadyAfter. Past kGiveUpAfter, this broker may be the one that is
// cut off.
constexpr Duration kUnreadyAfter = 5s, kGiveUpAfter = 15s;
constexpr Duration kLoginTimeout = 5s, kRestAfterEachBroker = 100ms, kRestAfterAllBrokers = 1s;
constexpr Duration kFailureLogPeriod = 1min;
// A session that has lasted this long shows that the failures before it are over.
constexpr Duration kSteadyAfter = 5s;

// The connections to one broker, which end together. Each has its own reason to stand still: the broker stops reading
// one that publishes when it is short of room, and the node stops reading the other when it is behind.
struct BrokerSession final : net::Disposable {
  BrokerSession(SessionContext given, const std::function<void()>& on_progress)
      : context(std::move(given)), publisher(context, on_progress), consumer(context, on_progress) {}

  const SessionContext context;
  Publisher publisher;
  Consumer consumer;
};

class AmqpBroker final : public Broker {
 public:
  AmqpBroker(net::Loop& loop, net::Resolver& resolver, const Settings& settings, SessionPurpose purpose)
      : loop_(loop),
        resolver_(resolver),
        settings_(settings),
        purpose_(purpose),
        next_broker_(random_number() % settings.brokers.size()) {}

  void start(Observer& observer) override {
    observer_ = &observer;
    loop_.soon(connect_timer_);
  }

  bool is_connected() const override { return is_connected_; }

  std::optional<std::string_view> trouble() const override {
    if (!is_connected_ && failures_ == 0) return kConnecting;
    if (!is_connected_) return "No broker can be reached, or they have no quorum.";
    if (session_->publisher.is_blocked()) return "The broker is short of memory or disk, and has blocked publishing.";
    if (session_->publisher.waiting_since() < loop_.now() - kUnreadyAfter)
      return "The broker has confirmed nothing for five seconds, and may lack a quorum.";
    return std::nullopt;
  }

  bool is_blocked() const override { return is_connected_ && session_->publisher.is_blocked(); }

  void fail(const std::string& reason) override {
    if (!session_) return;
    // Each broker's first failure is logged. After that an occasional reminder is enough.
    if (++failures_ <= settings_.brokers.size() || loop_.now() >= log_failures_from_) {
      log::error("cluster: {} until a broker is back. {}", purpose_.consequence, reason);
      log_failures_from_ = loop_.now() + kFailureLogPeriod;
    }
    session_->publisher.close();
    session_->consumer.close();
    loop_.dispose(std::move(session_));
    checking_.cancel();
    const bool has_tried_all = failures_ > 1 && failures_ % settings_.brokers.size() == 0;
    loop_.timers().set(connect_timer_, loop_.now() + (has_tried_all ? kRestAfterAllBrokers : kRestAfterEachBroker));
    if (std::exchange(is_connected_, false)) observer_->on_disconnected();
  }

  void declare(const Queue& queue, std::function<void()> done) override {
    session_->consumer.declare(queue, std::move(done));
  }
  void count(const Queue& queue, std::function<void(std::optional<Count>)> done) override {
    session_->consumer.count(queue, std::move(done));
  }
  void erase(const Queue& queue, std::function<void()> done) override {
    session_->consumer.erase(queue, std::move(done));
  }

  void publish(const Queue& queue, std::string_view bytes, std::function<void(Confirmation)> done) override {
    session_->publisher.publish(queue, bytes, std::move(done));
  }
  bool is_refusing(const Queue& queue) const override {
    return is_connected_ && session_->publisher.is_refusing(queue);
  }

  Reader read(const Queue& queue, uint16_t window, uint64_t offset,
              std::function<void(Delivery&&)> on_delivery) override {
    session_->consumer.read(++last_reader_, queue, window, offset, std::move(on_delivery));
    return last_reader_;
  }
  void acknowledge(Reader reader, uint64_t tag) override {
    if (is_connected_) session_->consumer.acknowledge(reader, tag);
  }
  void cancel(Reader reader) override { session_->consumer.cancel(reader); }
  void close(Reader reader) override { session_->consumer.close_reader(reader); }
  void pause(bool paused) override { session_->consumer.pause(paused); }
  void flush(std::function<void()> done) override { session_->consumer.flush(std::move(done)); }

 private:
  void connect_next() {
    const BrokerAddress& broker = settings_.brokers[next_broker_++ % settings_.brokers.size()];
    session_ = std::make_unique<BrokerSession>(SessionContext{loop_, resolver_, settings_, broker, purpose_.name,
                                                              [this](const std::string& reason) { fail(reason); }},
                                               [this] { on_progress(); });
    session_began_ = loop_.now();
    loop_.timers().set(checking_, loop_.now() + kCheckPeriod);
  }

  void on_progress() {
    if (!session_->publisher.has_declared() || !session_->consumer.is_open()) return;
    is_connected_ = true;
    log::debug("cluster: the {} session is with the broker at {} port {}", purpose_.name, session_->context.broker.host,
               session_->context.broker.port);
    observer_->on_connected();
  }

  void check() {
    const Instant now = loop_.now();
    loop_.timers().set(checking_, now + kCheckPeriod);
    Publisher& publisher = session_->publisher;
    if (!is_connected_) {
      if (now >= session_began_ + (publisher.is_open() ? kGiveUpAfter : kLoginTimeout))
        publisher.fail("does not answer");
    } else if (!publisher.is_blocked() && publisher.waiting_since() < now - kGiveUpAfter) {
      publisher.fail("confirms nothing, and may lack a quorum");
    } else if (session_->consumer.waiting_since() < now - kGiveUpAfter) {
      publisher.fail("does not answer about a queue, and may lack a quorum");
    } else if (now >= session_began_ + kSteadyAfter && !trouble()) {
      failures_ = 0;
    }
  }

  net::Loop& loop_;
  net::Resolver& resolver_;
  const Settings& settings_;
  const SessionPurpose purpose_;
  Observer* observer_ = nullptr;
  std::unique_ptr<BrokerSession> session_;
  Instant session_began_;
  bool is_connected_ = false;
  size_t next_broker_;
  size_t failures_ = 0;
  Instant log_failures_from_;
  Reader last_reader_ = 0;
  Timer connect_timer_{[this] { connect_next(); }};
  Timer checking_{[this] { check(); }};
};

}  // namespace

std::unique_ptr<Broker> make_amqp_broker(net::Loop& loop, net::Resolver& resolver, const Settings& settings,
                                         SessionPurpose purpose) {
  return std::make_unique<AmqpBroker>(loop, resolver, settings, purpose);
}

}  // namespace safegate::cluster
