#include "shard/shard.h"

#include <pthread.h>

#include <algorithm>

#include "outputs/output_factory.h"
#include "webhooks/endpoint_output.h"

namespace safegate::shard {
namespace {

// How long past the grace the outcomes that are known may take to reach the disk.
constexpr Duration kLastWrites = 5s;

}  // namespace

Shard::Shard(Dependencies deps, const Settings& settings, const http::ClientSettings& client,
             std::vector<net::Address> name_servers, uint32_t sockets)
    : deps_(std::move(deps)), resolver_(loop_, std::move(name_servers)), budget_(sockets), first_settings_(settings) {
  // The hooks run in the order of their adding: the schedulers, then those that the output context adds for callbacks
  // and scripts, then end_turn().
  loop_.each_turn([this] { return take_turn(); });
  context_.emplace(loop_, resolver_, client);
  tcp_client_.emplace(loop_, resolver_, strays_, deps_.late_failures);
  loop_.each_turn([this] { return end_turn(); });
  open_routes(settings);
  forwarder_.emplace(loop_, [this](uint32_t store) -> engine::Intake& { return *stores_.at(store).scheduler; });
  if (deps_.balancer == nullptr) return;
  number_in_balancer_ = deps_.balancer->add_shard(loop_, [this](Descriptor socket, const net::Ip& client) {
    intake_->server().adopt(std::move(socket), client);
    connections_told_to_balancer_ = SIZE_MAX;
  });
}

void Shard::open_routes(const Settings& settings) {
  context_->configure(settings.policy, settings.ingress.server.max_body);
  context_->authenticated_client().configure(settings.credentials);
  auto routes = std::make_shared<OpenOutputs>(OpenOutputs{.graph = settings.graph, .tracer = settings.tracer});
  for (const auto& [name, component] : settings.graph->components) {
    if (webhooks::is_endpoint_output(component)) {
      routes->outputs[name] = webhooks::open_endpoint_output(component, *context_, deps_.webhooks);
    } else if (component.role == config::Role::output) {
      routes->outputs[name] = outputs::factory_of(component).open(*context_);
    } else {
      inputs_[name] = &deps_.shared_limits.component(name);
    }
  }
  routes_.push_back(std::move(routes));
}

void Shard::add_store(uint32_t number, std::unique_ptr<engine::Store> store) {
  const Scheduler::Dependencies deps{clock_,  loop_.timers(),      loop_.notifier(),
                                     budget_, deps_.shared_limits, deps_.metrics};
  auto scheduler = std::make_unique<Scheduler>(deps, *store, routes_.back());
  stores_[number] = {std::move(store), std::move(scheduler)};
}

void Shard::start(std::vector<Descriptor> listeners, std::span<const std::unique_ptr<Shard>> shards,
                  engine::Placement placement) {
  shards_ = shards;
  placement_ = std::move(placement);
  const auto is_stopped = [this](std::string_view input) {
    return inputs_.find(input)->second->stopped.load(std::memory_order_relaxed);
  };
  const inputs::HttpIntake::Dependencies for_inputs{loop_, *this, deps_.readiness, deps_.metrics, is_stopped};
  intake_.emplace(for_inputs, &webhook_intake_.emplace(for_inputs, deps_.webhooks));
  if (shards.front().get() == this) tcp_intake_.emplace(for_inputs);
  context_->attach(strays_, *shards.front()->tcp_client_);
  configure_sockets(std::exchange(first_settings_, {}));
  http::Server::HandOver hand_over;
  if (deps_.balancer != nullptr) {
    hand_over = [this](Descriptor& socket, const net::Ip& client) {
      connections_told_to_balancer_ = SIZE_MAX;
      return deps_.balancer->hand_over(number_in_balancer_, intake_->server().connections(), socket, client);
    };
  }
  for (Descriptor& listener : listeners) intake_->server().listen(std::move(listener), hand_over);
  thread_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "shard");
    loop_.run();
  });
}

void Shard::configure_sockets(const Settings& settings) {
  intake_->configure(settings.ingress, settings.graph, settings.policy);
  if (!tcp_intake_) return;
  tcp_intake_->configure(*settings.graph, settings.ingress, *settings.tcp_sockets);
  tcp_client_->configure(*settings.graph);
}

uint32_t Shard::store_for(const Content& content, const engine::EnqueueOptions& enqueue_options) const {
  if (!placement_.has_external_stores)
    return enqueue_options.is_keyed() ? placement_.store_for(enqueue_options) : stores_.begin()->first;
  // A connection may finish its frame after a reload has removed its input.
  const config::Component* input = routes_.back()->graph->find(content.arrival.input);
  // A tcp connection has several frames under way at once, which keep their order only if they all go one way.
  const bool is_plain = enqueue_options.is_plain() && input != nullptr && !input->reply && input->type != "tcp";
  return is_plain ? MessageId::kExternalStore : 0;
}

void Shard::accept(std::shared_ptr<Content> content, engine::EnqueueOptions enqueue_options,
                   engine::CommitListener& commit_listener, uint64_t request_id) {
  const uint32_t store = store_for(*content, enqueue_options);
  if (const auto own = stores_.find(store); own != stores_.end()) {
    return own->second.scheduler->accept(std::move(content), std::move(enqueue_options), commit_listener, request_id);
  }
  Shard& runner = *shards_[engine::shard_of(store, shards_.size())];
  forwarder_->send(*runner.forwarder_, store, std::move(content), std::move(enqueue_options), commit_listener,
                   request_id);
}

void Shard::configure(const Settings& settings) {
  auto done = std::make_shared<std::promise<void>>();
  loop_.post([this, &settings, done] {
    open_routes(settings);
    for (auto& [number, owned] : stores_) owned.scheduler->configure(routes_.back());
    configure_sockets(settings);
    done->set_value();
  });
  done->get_future().wait();
}

std::vector<net::Ip> Shard::look_up(const std::string& host, Duration limit) {
  const auto found = std::make_shared<std::promise<std::vector<net::Ip>>>();
  std::future<std::vector<net::Ip>> addresses = found->get_future();
  const auto lookup = std::make_shared<net::DnsLookup>(
      [found](const net::Resolution& resolution) { found->set_value(resolution.addresses); });
  loop_.post([this, host, lookup] { resolver_.resolve(host, *lookup); });
  const bool is_answered = addresses.wait_for(limit) == std::future_status::ready;
  // This task keeps the lookup alive until the resolver has let go of it.
  loop_.post([lookup] { lookup->cancel(); });
  return is_answered ? addresses.get() : std::vector<net::Ip>();
}

void Shard::post(uint32_t store, std::function<void(Scheduler&)> task) {
  loop_.post([this, store, task = std::move(task)] { task(*stores_.at(store).scheduler); });
}

bool Shard::take_turn() {
  forwarder_->poll();
  bool work_left = false;
  for (auto& [number, owned] : stores_) work_left |= owned.scheduler->turn();
  return work_left;
}

bool Shard::end_turn() {
  if (routes_.size() > 1) std::erase_if(routes_, [](const auto& routes) { return routes.use_count() == 1; });
  if (deps_.balancer != nullptr && connections_told_to_balancer_ != intake_->server().connections()) {
    connections_told_to_balancer_ = intake_->server().connections();
    deps_.balancer->set_connections(number_in_balancer_, connections_told_to_balancer_);
  }
  if (attempts_ended_) check_attempts_ended();
  if (intake_ended_ && !has_senders()) std::exchange(intake_ended_, std::nullopt)->set_value();
  if (wound_down_) check_wound_down();
  deps_.metrics.loop_lag_microseconds.record(loop_.time_in_turn().count());
  return std::ranges::any_of(stores_, [](const auto& each) { return each.second.scheduler->needs_turn(); });
}

std::future<void> Shard::end_attempts() {
  auto promise = std::make_shared<std::promise<void>>();
  std::future<void> result = promise->get_future();
  loop_.post([this, promise] {
    attempts_ended_ = std::move(*promise);
    wind_down_schedulers();
  });
  return result;
}

void Shard::wind_down_schedulers() {
  if (std::exchange(schedulers_wind_down_, true)) return;
  for (auto& [number, owned] : stores_) owned.scheduler->wind_down();
}

void Shard::check_attempts_ended() {
  if (std::ranges::any_of(stores_, [](const auto& each) { return each.second.scheduler->has_attempts(); })) return;
  attempts_ended_->set_value();
  attempts_ended_.reset();
}

std::future<void> Shard::end_intake() {
  auto promise = std::make_shared<std::promise<void>>();
  std::future<void> result = promise->get_future();
  loop_.post([this, promise] {
    intake_ended_ = std::move(*promise);
    close_intake();
  });
  return result;
}

void Shard::close_intake() {
  if (std::exchange(intake_closes_, true)) return;
  intake_->server().stop([this] { intake_closed_ = true; });
  if (tcp_intake_) tcp_intake_->stop();
}

std::future<void> Shard::wind_down(Instant grace_ends) {
  auto promise = std::make_shared<std::promise<void>>();
  std::future<void> result = promise->get_future();
  loop_.post([this, grace_ends, promise] {
    wound_down_ = std::move(*promise);
    grace_ends_ = grace_ends;
    close_intake();
    wind_down_schedulers();
  });
  return result;
}

void Shard::check_wound_down() {
  const auto all = [&](bool (Scheduler::*condition)() const) {
    return std::ranges::all_of(stores_, [&](const auto& each) { return (*each.second.scheduler.*condition)(); });
  };
  const bool in_grace = loop_.now() < grace_ends_;
  const bool done = in_grace ? !has_senders() && all(&Scheduler::at_rest)
                             : all(&Scheduler::all_written) || loop_.now() >= grace_ends_ + kLastWrites;
  if (!done) return loop_.timers().set(grace_timer_, in_grace ? grace_ends_ : grace_ends_ + kLastWrites);
  wound_down_->set_value();
  wound_down_.reset();
}

std::future<void> Shard::wind_down_tcp_outputs() {
  auto done = std::make_shared<std::promise<void>>();
  std::future<void> result = done->get_future();
  loop_.post([this, done] { tcp_client_->wind_down([done] { done->set_value(); }); });
  return result;
}

void Shard::stop_tcp_outputs() {
  if (!thread_.joinable()) return;
  auto done = std::make_shared<std::promise<void>>();
  loop_.post([this, done] {
    tcp_client_->stop();
    done->set_value();
  });
  done->get_future().wait();
}

void Shard::stop() {
  if (!thread_.joinable()) return;
  loop_.stop();
  thread_.join();
}

void Shard::close_stores() {
  // An orderly stop has already closed the stores when the gateway's destructor calls.
  if (!context_) return;
  intake_.reset();
  tcp_intake_.reset();
  tcp_client_.reset();
  context_->stop_workers();
  stores_.clear();
  // An output that is cut off hands its exchanges to the context.
  routes_.clear();
  context_.reset();
  forwarder_.reset();
}

}  // namespace safegate::shard
