#include "app/gateway.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

#include "admin/token_table.h"
#include "app/cores.h"
#include "app/verified_inputs.h"
#include "base/log.h"
#include "base/random.h"
#include "base/version.h"
#include "net/listener.h"
#include "store/external_index.h"
#include "store/journal/cipher.h"
#include "store/local_store.h"

namespace safegate::app {
namespace {

constexpr uint64_t kMaxSocketsPerShard = 16'384;
// A few shards watch a shared listening socket, so that a busy one delays no connection and yet few wake for each.
constexpr size_t kAcceptingShards = 4;
// This much of the grace is left for the requests that have begun when intake closes.
constexpr Duration kTimeToCloseIntake = 2s;
// At a stop, attempts go on for this long for the senders that wait for replies.
constexpr Duration kTimeForReplies = 5s;

// Adds copies of the sockets where they are too few for the shards. Without a copy, a shard only accepts nothing.
void share_listeners(std::vector<Descriptor>& listeners, size_t shards) {
  for (size_t i = 0; listeners.size() < std::min(shards, kAcceptingShards); ++i) {
    Descriptor copy(fcntl(listeners[i].get(), F_DUPFD_CLOEXEC, 0));
    if (!copy) return;
    listeners.push_back(std::move(copy));
  }
}

// Raises the soft limit, which is often 1,024, and returns how many descriptors each shard may count on.
uint64_t share_descriptors(size_t shards, size_t stores) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  const uint64_t our_own = own_descriptors(shards, stores);
  return std::max<uint64_t>((limit.rlim_cur - std::min(limit.rlim_cur, our_own)) / shards, 8);
}

std::vector<std::string> changes_needing_restart(const Configuration& running, const Configuration& wanted) {
  std::vector<std::string> warnings;
  const auto compare = [&](std::string_view key, const auto& before, const auto& after) {
    if (before != after) warnings.push_back(fmt::format("{} has changed, and takes effect at the next start", key));
  };
  compare("data", running.data, wanted.data);
  compare("shards", running.shards, wanted.shards);
  compare("ingress.listen", running.listen, wanted.listen);
  compare("admin.listen", running.admin.listen, wanted.admin.listen);
  compare("dns.servers", running.dns_servers, wanted.dns_servers);
  compare("storage.key", running.storage.keys, wanted.storage.keys);
  compare("cluster", running.cluster, wanted.cluster);
  return warnings;
}

admin::Sealing sealing_with(const store::Keyring& keyring) {
  constexpr std::string_view kContext = "job";
  return {[keyring, kContext](std::string_view plain) { return store::seal_value(keyring, plain, kContext); },
          [keyring, kContext](std::string_view sealed) { return store::unseal_value(keyring, sealed, kContext); }};
}

webhooks::Environment webhook_environment(const Configuration& configuration, const shard::Settings& settings) {
  return {configuration.graph, settings.policy, configuration.ingress, configuration.storage};
}

files::Environment poller_environment(const shard::Settings& settings) {
  return {settings.graph, settings.policy, settings.ingress.server.max_body};
}

inputs::StoreRefusalSettings broker_terms() {
  return {.name = "broker", .unconfirmed_advice = "Its queue may lack a leader. Send it again."};
}

}  // namespace

Result<std::unique_ptr<Gateway>> Gateway::start(const Options& options,
                                                std::shared_ptr<const Configuration> configuration,
                                                ListeningSockets& sockets) {
  std::unique_ptr<Gateway> gateway(new Gateway(options, std::move(configuration), sockets));
  if (const Status opened = gateway->open(); !opened) return opened.error();
  return gateway;
}

Gateway::Gateway(Options options, std::shared_ptr<const Configuration> configuration, ListeningSockets& sockets)
    : options_(std::move(options)),
      at_start_(std::move(configuration)),
      configuration_(at_start_),
      sockets_(sockets),
      metrics_(at_start_->shards),
      span_exporter_(at_start_->dns_servers) {}

Gateway::~Gateway() { stop_threads(); }

Status Gateway::open() {
  const Configuration& given = *at_start_;
  // The limit is raised before the folder is opened, since its stores take descriptors too.
  share_descriptors(given.shards, given.shards);
  auto folder = store::DataFolder::open(given.data, given.shards, given.storage.keys);
  if (!folder) return folder.error();
  folder_ = std::move(*folder);
  resume_timeline(folder_->resumed_time());
  descriptors_per_shard_ = share_descriptors(given.shards, folder_->stores());

  auto intake = sockets_.open(given.listen, given.shards);
  if (!intake) return Error{"ingress.listen: " + intake.error().message};
  auto admin_socket = sockets_.open(given.admin.listen);
  if (!admin_socket) return Error{"admin.listen: " + admin_socket.error().message};
  intake_address_ = intake->address;
  admin_address_ = admin_socket->address;
  const auto tcp_sockets = open_tcp_sockets(*given.graph, nullptr);
  if (!tcp_sockets) return tcp_sockets.error();

  if (const Status prepared = span_exporter_.prepare_for(given.tracing); !prepared) return prepared;
  span_exporter_.configure(given.tracing);
  if (const Status spread = given.cluster ? Status(Ok{}) : folder_->spread_keys_of_replica(); !spread) return spread;
  reader_.emplace(*folder_);
  space_.emplace(folder_->descriptor(), folder_->stores(), given.storage);
  given.state->configure(given.state_limits, wall_now());
  shared_limits_.configure(*given.graph, given.destinations);
  for (const std::string& name : folder_->stopped_components()) shared_limits_.set_stopped(name, true);
  shared_limits_.restore(reader_->stored_health(), now());
  shard::Settings settings = shard_settings(given);
  settings.tcp_sockets = *tcp_sockets;
  webhooks_.emplace(webhook_dependencies());
  webhooks_->configure(webhook_environment(given, settings));
  if (given.shards > 1 && intake->sockets.size() != given.shards) balancer_.emplace();
  make_shards(settings);
  given.cluster ? join_cluster() : open_stores();
  executor_.emplace(*reader_, shards_, folder_->stores(), node_ ? &*node_ : nullptr);
  if (node_) documents_.emplace(*folder_, *executor_);
  late_failures_.emplace(*this, *executor_);
  pollers_.emplace(poller_dependencies());
  alert_monitor_.emplace(AlertMonitor::Dependencies{
      *folder_, *space_, *reader_, *this, *executor_, *pollers_, [this] { return configuration(); },
      node_ ? node_->node() : std::string(), [this] { return !node_ || !node_->why_not_ready(); },
      [this] { learn_of_recoveries(); }});
  schedules_.emplace(ScheduleRunner::Dependencies{*folder_, *this, *executor_});

  // An early reload waits here until the shards run.
  const std::lock_guard lock(reload_mutex_);
  auto admin =
      admin::Server::start(std::move(admin_socket->sockets), given.admin, settings.policy, given.data,
                           sealing_with(given.storage.keys), *reader_, *this, documents_ ? &*documents_ : nullptr);
  if (!admin) return admin.error();
  admin_ = std::move(*admin);
  start_shards(std::move(intake->sockets));
  pollers_->configure(poller_environment(settings), [] {});
  alert_monitor_->start();
  schedules_->start(given.graph);
  webhooks_->start();
  address_file_.emplace(folder_->path());
  publish_addresses(given);
  log::write(log::Level::info, fmt::format("safegate {} ready: listen={} admin={} shards={} data={}", version(),
                                           intake->address.text(), admin_address_.text(), given.shards, given.data));
  return Ok{};
}

void Gateway::start_shards(std::vector<Descriptor> listeners) {
  engine::Placement placement = folder_->key_assignment().placement;
  placement.has_external_stores = node_.has_value();
  share_listeners(listeners, shards_.size());
  std::vector<std::vector<Descriptor>> shares(shards_.size());
  for (size_t i = 0; i < listeners.size(); ++i) shares[i % shares.size()].push_back(std::move(listeners[i]));
  for (size_t i = 0; i < shards_.size(); ++i) shards_[i]->start(std::move(shares[i]), shards_, placement);
}

Result<std::shared_ptr<inputs::TcpSockets>> Gateway::open_tcp_sockets(const config::Graph& wanted,
                                                                      const config::Graph* running) {
  return inputs::open_tcp_sockets(wanted, running,
                                  [this](const net::Address& address) { return sockets_.open(address); });
}

std::vector<net::Address> Gateway::addresses_with(const config::Graph& graph) const {
  return listen_addresses(at_start_->listen, at_start_->admin.listen, graph);
}

void Gateway::publish_addresses(const Configuration& configuration) {
  address_file_->show({{intake_address_, configuration.ingress_pin}, {admin_address_, configuration.admin_pin}});
}

void Gateway::make_shards(const shard::Settings& settings) {
  // Connections in and out may each take three quarters of the descriptors. They seldom peak together, and an attempt
  // that finds none left only waits.
  const auto sockets = static_cast<uint32_t>(std::min(descriptors_per_shard_ * 3 / 4, kMaxSocketsPerShard));
  const http::ClientSettings client{.max_idle = std::min<size_t>(descriptors_per_shard_ / 8, kMaxSocketsPerShard)};
  const auto fail_late = [this](engine::LateFailure failure) { late_failures_->add(std::move(failure)); };
  for (engine::ShardMetrics& metrics : metrics_) {
    shards_.push_back(
        std::make_unique<shard::Shard>(shard::Shard::Dependencies{shared_limits_, *this, metrics, fail_late, *webhooks_,
                                                                  balancer_ ? &*balancer_ : nullptr},
                                       settings, client, at_start_->dns_servers, sockets));
  }
}

void Gateway::open_stores() {
  const uint64_t run = random_number();
  for (uint32_t store = 0; store < folder_->stores(); ++store) {
    shard::Shard& runner = *shards_[engine::shard_of(store, shards_.size())];
    runner.add_store(store, store::open_local_store(*folder_, store, *space_, run, runner.notifier()));
  }
}

webhooks::Service::Dependencies Gateway::webhook_dependencies() {
  return {
      .folder = *folder_,
      .find = [this](const MessageId& id,
                     engine::ReadDepth depth) { return node_ ? node_->find(id, depth) : reader_->find(id, depth); },
      .read_list =
          [this](const store::ListPeriod& period, size_t limit) {
            return node_ ? node_->read_list(period, limit) : store::read_list_slice(*folder_, period, limit);
          },
      .look_up = [this](const std::string& host, Duration limit) { return shards_.front()->look_up(host, limit); },
      .is_full = [this] { return space_->full(); },
      .commit = [this](std::vector<engine::Mutation> mutations) { return executor_->commit(std::move(mutations)); },
      .apply = [this](const engine::Action& action, auto selections) { return apply(action, selections); },
      .limit_flow = [this](const Owner& owner,
                           const FlowLimits& limits) { shared_limits_.flow(owner, now())->adopt(limits, wall_now()); },
      .close_breakers =
          [this](const std::vector<Owner>& flows) {
            if (node_) return node_->close_breakers(flows);
            for (const Owner& flow : flows) shared_limits_.close_breakers(flow);
          },
      .is_leader = [this] { return is_leader(); },
      .catch_up = [this] { return !node_ || node_->catch_up(); },
      .await_peers = [this] { node_ ? node_->await_peers() : void(); }};
}

files::Context::Dependencies Gateway::poller_dependencies() {
  return {.folder = *folder_,
          .commit =
              [this](std::vector<engine::Mutation> mutations) { return executor_->commit(std::move(mutations), true); },
          .look_up = [this](const std::string& host, Duration limit) { return shards_.front()->look_up(host, limit); },
          .is_stopped = [this](std::string_view input) { return stopped(input); },
          .takes_messages = [this] { return !why_not_ready(); },
          .is_leader = [this] { return is_leader(); }};
}

void Gateway::join_cluster() {
  const auto token = [this] {
    const Result<std::string> text = admin::superuser_token(configuration()->admin, at_start_->data);
    return text ? *text : std::string();
  };
  const auto take_admitted = [this] {
    TextMap<uint64_t> admitted;
    for (const auto current = configuration(); const auto& [name, sender] : current->ingress.senders) {
      if (const uint64_t requests = sender->rate ? sender->rate->take_unshared() : 0) admitted[name] = requests;
    }
    return admitted;
  };
  const auto on_admitted_elsewhere = [this](const TextMap<uint64_t>& admitted) {
    for (const auto current = configuration(); const auto& [name, requests] : admitted) {
      const auto sender = current->ingress.senders.find(name);
      if (sender != current->ingress.senders.end() && sender->second->rate)
        sender->second->rate->count_from_elsewhere(requests, now());
    }
  };
  node_.emplace(cluster::Node::Dependencies{
      .settings = *at_start_->cluster,
      .keys = at_start_->storage.keys,
      .folder = *folder_,
      .space = *space_,
      .reader = *reader_,
      .control = *this,
      .admin_token = token,
      .constrains = [this](const engine::LaneKey& lane) { return shared_limits_.constrains(lane); },
      // Many receivers take one connection at a time, which the next leader needs.
      .on_deposed = [this] { shards_.front()->retire_tcp_connections(); },
      .take_admitted = take_admitted,
      .on_admitted_elsewhere = on_admitted_elsewhere,
      .on_documents_changed =
          [this](const std::vector<std::string>& keys) {
            documents_->note_changes(keys);
            webhooks_->on_documents_changed(keys);
          },
      .close_breakers = [this](const Owner& flow) { shared_limits_.close_breakers(flow); }});
  shard::Shard& first = *shards_.front();
  first.add_store(store::kExternalCopyStore, node_->open_replica_store(first.loop(), first.resolver()));
  for (const auto& shard : shards_)
    shard->add_store(MessageId::kExternalStore, node_->open_work_store(shard->loop(), shard->resolver()));
  node_->configure(*at_start_->graph);
}

shard::Settings Gateway::shard_settings(const Configuration& configuration) const {
  shard::Settings settings{configuration.ingress, configuration.graph,
                           configuration.policy.with_listener(admin_address_, net::own_addresses())};
  settings.credentials = configuration.credentials;
  if (configuration.tracing) {
    settings.tracer = std::make_shared<tracing::Tracer>(span_exporter_, configuration.tracing->sample,
                                                        configuration.ingress.server.tls != nullptr);
  }
  if (at_start_->cluster) settings.ingress.store = broker_terms();
  settings.ingress.server.max_buffered /= at_start_->shards;
  // A shard stores this much in a few hundredths of a second, which is then the longest that a flood delays a 204.
  settings.ingress.server.max_backlog = 20 * kMiB;
  settings.ingress.server.max_connections = descriptors_per_shard_ * 3 / 4;
  return settings;
}

std::shared_ptr<const Configuration> Gateway::configuration() const {
  const std::lock_guard lock(configuration_mutex_);
  return configuration_;
}

TextMap<std::shared_ptr<const engine::SenderRefusals>> Gateway::sender_refusals() const {
  const std::shared_ptr<const Configuration> current = configuration();
  TextMap<std::shared_ptr<const engine::SenderRefusals>> refusals;
  for (const auto& [name, sender] : current->ingress.senders) refusals[name] = sender->refusals;
  return refusals;
}

std::optional<std::string_view> Gateway::why_not_ready() const {
  if (stopping_) return "The gateway is shutting down.";
  if (space_->full()) return "Storage is full (storage.max_size, or the disk).";
  return node_ ? node_->why_not_ready() : std::nullopt;
}

std::vector<engine::DestinationState> Gateway::destinations(const engine::KeyRange& origins) const {
  // A lane may have no stored health, being one of very many or from 0.1.0, and then its waiting copies tell. They are
  // read when all are first asked for, since a large backlog would hold up the start or a page.
  if (origins.limit == SIZE_MAX) {
    std::call_once(waiting_lanes_read_, [this] { shared_limits_.restore(reader_->health_of_waiting(), now()); });
  }
  std::vector<engine::DestinationState> states = shared_limits_.destinations(origins, Clock().read());
  // The polls of an input count as the attempts of a lane without a destination.
  for (files::PollStatus& status :
       origins.limit == SIZE_MAX ? pollers_->statuses() : std::vector<files::PollStatus>()) {
    if (status.health.last_error.empty() || stopped(status.health.output)) continue;
    if (states.empty() || !states.front().origin.empty()) states.emplace(states.begin());
    states.front().lanes.push_back(std::move(status.health));
  }
  return states;
}

// Another node's success ends this node's failure, but that node stores nothing of it and forgets it at a restart.
void Gateway::learn_of_recoveries() {
  const auto has_failure = [](const engine::DestinationState& destination) {
    return std::ranges::any_of(destination.lanes, &engine::LaneHealth::failing);
  };
  if (!node_ || std::ranges::none_of(destinations({}), has_failure)) return;
  for (const engine::DestinationState& destination : node_->cluster_view()->destinations({})) {
    for (const engine::LaneHealth& lane : destination.lanes) {
      if (lane.failing() || lane.is_polling || lane.last_error_time == WallTime()) continue;
      engine::Mutation mutation{.kind = engine::Mutation::Kind::count,
                                .copy = std::make_unique<Copy>(Copy{.state = CopyState::finished})};
      mutation.health = shared_limits_.destination(lane.origin, now())
                            ->monitor(lane.output)
                            .record_success_elsewhere(lane.last_success, now());
      // If the disk has no room for it, the peers are asked again after a restart.
      if (mutation.health && executor_->admit(std::move(mutation))) {
        log::info("another node has reached {}, so it is no longer failing",
                  lane.origin.empty() ? lane.output : lane.origin);
      }
    }
  }
}

std::vector<engine::ActionResult> Gateway::apply(const engine::Action& action,
                                                 std::span<const engine::CopySelection> selections) {
  return executor_->apply(*graph(), action, selections);
}

Status Gateway::apply_control(const std::string& component, engine::ControlChange::Kind kind) {
  return executor_->apply_control(component, kind);
}

Result<std::vector<std::string>, admin::ConfigErrors> Gateway::reload() {
  const auto refuse = [this](std::vector<std::string> errors) {
    for (const std::string& error : errors) log::error("not reloaded: {}", error);
    note_reload(false, errors);
    sockets_.keep_only(addresses_with(*graph()));
    return admin::ConfigErrors{std::move(errors)};
  };
  const std::lock_guard lock(reload_mutex_);
  if (stopping_ || !admin_) return refuse({"the gateway is shutting down"});
  auto loaded = load_configuration(options_, configuration().get());
  if (!loaded) return refuse(loaded.error());
  const Configuration& wanted = *loaded->configuration;
  // The file was judged by the listener that it names, and that is not the one which is bound.
  if (!at_start_->listen.is_loopback() && !wanted.ingress.asks_for_token() && !wanted.ingress.asks_for_certificate() &&
      !wanted.policy.allow) {
    return refuse(
        {"intake still listens off loopback, so it needs ingress.tokens or targets.allow until a restart, or else a "
         "[sender] or ingress.tls.client_ca"});
  }
  if (!at_start_->listen.is_loopback() && !wanted.ingress.asks_for_token() &&
      !configuration()->ingress.senders.empty()) {
    return refuse(
        {"without the last [sender], anyone who can reach intake could send with every destination's credentials; keep "
         "a [sender] or set ingress.tokens, or restart the gateway if it is to ask for no token"});
  }
  if (const Status prepared = span_exporter_.prepare_for(wanted.tracing); !prepared)
    return refuse({prepared.error().message});
  const std::vector<net::Address> addresses = addresses_with(*wanted.graph);
  if (const Status fits = sockets_.check_socket_unit(addresses); !fits) return refuse({fits.error().message});
  const auto tcp_sockets = open_tcp_sockets(*wanted.graph, graph().get());
  if (!tcp_sockets) return refuse({tcp_sockets.error().message});
  shard::Settings settings = shard_settings(wanted);
  settings.tcp_sockets = *tcp_sockets;
  if (const Status taken = admin_->configure(wanted.admin, settings.policy); !taken)
    return refuse({taken.error().message});

  log::configure(wanted.log_level, wanted.log_format);
  span_exporter_.configure(wanted.tracing);
  space_->configure(wanted.storage);
  wanted.state->configure(wanted.state_limits, wall_now());
  const auto configure_shards = [&] {
    if (node_) node_->configure(*wanted.graph);
    webhooks_->configure(webhook_environment(wanted, settings));
    shared_limits_.configure(*wanted.graph, wanted.destinations);
    for (const auto& shard : shards_) shard->configure(settings);
  };
  pollers_->configure(poller_environment(settings), [&] { schedules_->reload(wanted.graph, configure_shards); });
  sockets_.keep_only(addresses);
  publish_addresses(wanted);
  {
    const std::lock_guard swapping(configuration_mutex_);
    configuration_ = loaded->configuration;
  }
  std::vector<std::string> warnings = std::move(loaded->warnings);
  std::ranges::move(changes_needing_restart(*at_start_, wanted), std::back_inserter(warnings));
  for (const std::string& warning : warnings) log::warn("{}", warning);
  log::info("the configuration is reloaded");
  note_reload(true, warnings);
  return warnings;
}

void Gateway::note_reload(bool ok, std::vector<std::string> messages) {
  const std::lock_guard lock(configuration_mutex_);
  last_reload_ = admin::ReloadResult{wall_now(), ok, std::move(messages)};
}

std::optional<admin::ReloadResult> Gateway::last_reload() const {
  const std::lock_guard lock(configuration_mutex_);
  return last_reload_;
}

void Gateway::stop(Duration grace, const std::function<bool()>& cut_short) {
  const Instant grace_ends = now() + grace;
  pollers_->wind_down();
  const auto is_ready = [](const std::future<void>& each) { return each.wait_for(0s) == std::future_status::ready; };
  std::unique_lock reading_sockets(reload_mutex_);
  const bool intake_is_kept = sockets_.is_kept(at_start_->listen);
  reading_sockets.unlock();
  const auto await_shards = [&](std::future<void> (shard::Shard::*begin)(), Instant until) {
    std::vector<std::future<void>> ended;
    for (const auto& shard : shards_) ended.push_back((*shard.*begin)());
    while (!std::ranges::all_of(ended, is_ready) && now() < std::min(until, grace_ends - kTimeToCloseIntake)) {
      if (cut_short()) return false;
    }
    return true;
  };
  if (std::ranges::any_of(graph()->components, [](const auto& each) { return each.second.reply.has_value(); })) {
    // A message that is taken and not sent would time out, so intake ends before the attempts do.
    if (balancer_) balancer_->stop();
    if (!await_shards(&shard::Shard::end_intake, now() + kTimeForReplies)) return stop_threads();
  } else if (intake_is_kept) {
    // A socket that stays open refuses nobody, so its senders are served while the attempts end, and not left to wait.
    if (!await_shards(&shard::Shard::end_attempts, kNever)) return stop_threads();
  }
  if (balancer_) balancer_->stop();
  std::vector<std::future<void>> wound_down;
  for (const auto& shard : shards_) wound_down.push_back(shard->wind_down(grace_ends));
  while (!std::ranges::all_of(wound_down, is_ready) || (pollers_->is_any_at_a_claim() && now() < grace_ends)) {
    if (cut_short()) return stop_threads();
  }
  const std::future<void> tcp_closed = shards_.front()->wind_down_tcp_outputs();
  while (!is_ready(tcp_closed) && now() < grace_ends && !cut_short()) {
  }
  stop_threads();
}

void Gateway::stop_threads() {
  {
    const std::lock_guard no_reload_is_under_way(reload_mutex_);
    stopping_ = true;
  }
  // All of these wait for the shards, so they stop first.
  if (pollers_) pollers_->stop();
  if (webhooks_) webhooks_->stop();
  if (schedules_) schedules_->stop();
  if (alert_monitor_) alert_monitor_->stop();
  admin_.reset();
  if (!shards_.empty()) shards_.front()->stop_tcp_outputs();
  if (late_failures_) late_failures_->stop();
  for (const auto& shard : shards_) shard->stop();
  for (const auto& shard : shards_) shard->close_stores();
  span_exporter_.stop();
}

}  // namespace safegate::app
