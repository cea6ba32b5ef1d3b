#include "cluster/node.h"

#include <algorithm>
#include <future>

#include "base/random.h"
#include "cluster/broker/amqp_broker.h"
#include "cluster/peers/scatter_gather_view.h"
#include "cluster/replica/replica_store.h"
#include "cluster/work/work_store.h"
#include "store/data_folder.h"
#include "store/external_index.h"
#include "store/local_store.h"

namespace safegate::cluster {
namespace {

constexpr Duration kCatchUpTimeout = 2s, kCountTimeout = 3s, kSettleTimeout = 6s;
constexpr Duration kWaitForShards = 500ms;

// Runs the task on the loop, and waits for the value that it gives to its argument.
template <typename T, typename Task>
std::optional<T> ask_loop(net::Loop& loop, Duration timeout, Task task) {
  const auto promise = std::make_shared<std::promise<T>>();
  std::future<T> answer = promise->get_future();
  loop.post([promise, task = std::move(task)] { task([promise](T value) { promise->set_value(std::move(value)); }); });
  return answer.wait_for(timeout) == std::future_status::ready ? std::optional<T>(answer.get()) : std::nullopt;
}

// A scheduler tells messages apart by their sequence alone, and gets those of every node. So each store's sequences
// start at random, within the 48 bits that an id has for them.
uint64_t first_sequence() { return (random_number() >> 17) + 1; }

bool is_replicated(const Message& message) {
  return !message.is_in_parts() && std::ranges::any_of(message.copies, is_unfinished);
}

// A mutation that was made from a message of the node's own, from before it joined, has only storage handles.
void give_identities(engine::Mutation& mutation, const Message& basis) {
  const auto identity_at = [&](uint64_t sequence) {
    const auto copy = std::ranges::find(basis.copies, sequence, [](const Copy& each) { return each.handle.sequence; });
    return copy == basis.copies.end() ? ExternalIdentity() : copy->identity;
  };
  mutation.copy->identity = identity_at(mutation.copy->handle.sequence);
  for (const auto& child : mutation.children) child->identity = identity_at(child->handle.content_owner);
}

bool fits_basis(const engine::Mutation& mutation, const Message& basis) {
  const ExternalIdentity& read = mutation.copy->identity;
  return mutation.only_adds_children || std::ranges::any_of(basis.copies, [&](const Copy& copy) {
           return copy.identity.key == read.key && copy.identity.version == read.version;
         });
}

}  // namespace

struct Node::LoopParts {
  LoopParts(net::Loop& loop, net::Resolver& resolver, const Node& node, SessionPurpose purpose)
      : broker(make_amqp_broker(loop, resolver, node.deps_.settings, purpose)),
        codec(node.clock_, node.deps_.keys),
        context{node.clock_, loop.timers(), [&loop](Done task) { loop.post(std::move(task)); }, *broker, codec} {}

  std::unique_ptr<Broker> broker;
  PacketCodec codec;
  LoopContext context;
};

Node::Node(Dependencies deps)
    : deps_(std::move(deps)),
      handler_{deps_.settings.node, random_number(), deps_.folder, deps_.reader, deps_.control, *this},
      peers_(deps_.settings, deps_.admin_token) {}

Node::~Node() = default;

std::unique_ptr<engine::Store> Node::open_replica_store(net::Loop& loop, net::Resolver& resolver) {
  parts_.push_back(std::make_unique<LoopParts>(loop, resolver, *this, SessionPurpose{"log", "intake answers 503"}));
  background_.set_idle_timeout(10s);
  ReplicaContext context{.loop = parts_.back()->context,
                         .in_background =
                             [this](const Done& task) {
                               if (!background_.submit(task)) task();
                             },
                         .node = deps_.settings.node,
                         .run = handler_.run,
                         .space = deps_.space,
                         .stopped = [&folder = deps_.folder] { return folder.stopped_components(); },
                         .constrains = deps_.constrains,
                         .take_admitted = deps_.take_admitted,
                         .on_admitted_elsewhere = deps_.on_admitted_elsewhere,
                         .on_documents_changed = deps_.on_documents_changed,
                         .close_breakers = deps_.close_breakers};
  context.on_deposed = deps_.on_deposed;
  std::vector<std::unique_ptr<engine::Store>> stores;
  for (uint32_t number = 0; number < deps_.folder.stores(); ++number) {
    context.databases.push_back(&deps_.folder.store(number));
    stores.push_back(store::open_local_store(deps_.folder, number, deps_.space, handler_.run, loop.notifier(),
                                             number == store::kExternalCopyStore));
  }
  auto opened = std::make_unique<ReplicaStore>(std::move(context), std::move(stores), first_sequence());
  first_loop_ = &loop;
  replica_ = &opened->replica();
  return opened;
}

std::unique_ptr<engine::Store> Node::open_work_store(net::Loop& loop, net::Resolver& resolver) {
  const SessionPurpose purpose{"work", "a shard does without the work queues"};
  parts_.push_back(std::make_unique<LoopParts>(loop, resolver, *this, purpose));
  auto opened = std::make_unique<WorkStore>(parts_.back()->context, *replica_, deps_.constrains, first_sequence());
  shards_.push_back({&loop, opened.get()});
  return opened;
}

void Node::configure(const config::Graph& graph) {
  std::vector<uint64_t> hashes;
  for (const auto& [name, component] : graph.components) hashes.push_back(hash_of_component(name));
  first_loop_->post([this, hashes = std::move(hashes)] { replica_->membership().set_components(hashes); });
}

std::optional<std::string_view> Node::why_not_ready() const {
  const char* const why = replica_->status().why_not_ready;
  return why == nullptr ? std::nullopt : std::optional<std::string_view>(why);
}

bool Node::leads() const { return replica_->status().leads; }

std::unique_ptr<admin::ClusterView> Node::cluster_view() const {
  auto view = std::make_unique<ScatterGatherView>(*this, deps_.settings, handler_, peers_);
  view->catch_up();
  return view;
}

std::optional<uint64_t> Node::count_in_broker(Duration timeout) const {
  const auto task = [this](auto give) { replica_->count_batches_in_broker(give); };
  return ask_loop<std::optional<uint64_t>>(*first_loop_, timeout, task).value_or(std::nullopt);
}

Result<std::string> Node::answer(std::string_view query) const {
  const std::optional<PeerQuery> read = decode_peer_query(query);
  if (!read) return Error{"the body is not a question from a node of this version"};
  if (!replica_->status().is_current) return Error{"this node is catching up"};
  // A node that is behind would show a message that has been deleted.
  using enum PeerQuery::Topic;
  if (read->topic == catch_up || read->topic == messages || read->topic == totals) this->catch_up();
  return encode_peer_reply(handler_.handle(*read));
}

std::optional<admin::Cluster::Members> Node::members() const {
  const auto task = [this](auto give) {
    const Membership& membership = replica_->membership();
    give(membership.is_in_touch() ? std::optional(Members{membership.living_nodes(), membership.leader()})
                                  : std::nullopt);
  };
  return ask_loop<std::optional<Members>>(*first_loop_, kCountTimeout, task).value_or(std::nullopt);
}

bool Node::catch_up() const {
  return ask_loop<bool>(*first_loop_, kCatchUpTimeout, [this](auto give) { replica_->catch_up(give); }).value_or(false);
}

void Node::await_peers() const { peers_.ask(encode_peer_query({PeerQuery::Topic::catch_up})); }

void Node::await_counts() const { await_shards(&WorkStore::after_counted); }

// The broker's own count leaves out what it has sent to a node.
engine::Totals Node::held_totals() const {
  await_shards(&WorkStore::after_arrivals);
  await_counts();
  engine::Totals sum;
  for (const ShardPart& shard : shards_) {
    const auto task = [store = shard.store, sum](auto give) {
      engine::Totals more = sum;
      store->add_to(more);
      give(std::move(more));
    };
    sum = ask_loop<engine::Totals>(*shard.loop, kCountTimeout, task).value_or(sum);
  }
  return sum;
}

std::optional<Message> Node::find_held(const MessageId& id, bool settles) const {
  for (const ShardPart& shard : shards_) {
    const auto task = [store = shard.store, id, settles](auto give) {
      settles ? store->settle(id, [give] { give(std::nullopt); }) : store->find(id, give);
    };
    auto found = ask_loop<std::optional<Message>>(*shard.loop, kSettleTimeout, task);
    if (found && *found) return *found;
  }
  return std::nullopt;
}

void Node::await_held() const { await_shards(&WorkStore::after_stored); }

bool Node::has_just_published(const MessageId& id) const {
  return id.run == handler_.run && id.is_external() && std::ranges::any_of(shards_, [&](const ShardPart& shard) {
           const auto task = [store = shard.store, id](auto give) { give(store->has_just_published(id)); };
           return ask_loop<bool>(*shard.loop, kCountTimeout, task).value_or(false);
         });
}

void Node::await_shards(void (WorkStore::*call)(const Done&)) const {
  const auto deadline = std::chrono::steady_clock::now() + kWaitForShards;
  std::vector<std::future<void>> answers;
  for (const ShardPart& shard : shards_) {
    const auto promise = std::make_shared<std::promise<void>>();
    answers.push_back(promise->get_future());
    shard.loop->post([store = shard.store, call, promise] { (store->*call)([promise] { promise->set_value(); }); });
  }
  for (const std::future<void>& answer : answers) answer.wait_until(deadline);
}

std::optional<Message> Node::find(const MessageId& id, engine::ReadDepth depth) const {
  return ScatterGatherView(*this, deps_.settings, handler_, peers_).find(id, depth);
}

store::ListSlice Node::read_list(const store::ListPeriod& period, size_t limit) const {
  return ScatterGatherView(*this, deps_.settings, handler_, peers_).read_list(period, limit);
}

void Node::close_breakers(const std::vector<Owner>& flows) const {
  ask_loop<bool>(*first_loop_, kCatchUpTimeout, [this, flows](auto give) {
    replica_->propose({CloseBreakers{flows}}, [give](const AppliedRecord* applied) { give(applied != nullptr); });
  });
}

std::optional<Message> Node::find_to_change(const MessageId& id, engine::ReadDepth depth,
                                            std::vector<std::string>* unanswered) const {
  std::optional<Message> own = deps_.reader.find(id, depth);
  if (own && is_replicated(*own)) return own;
  if (own && !own->is_in_parts() && std::ranges::none_of(own->copies, &Copy::damaged)) {
    own = deps_.reader.find(id, engine::ReadDepth::whole);
    if (own) make_external(*own);
    return own;
  }
  const ScatterGatherView view(*this, deps_.settings, handler_, peers_);
  std::optional<Message> found = view.find_anywhere(id, engine::ReadDepth::whole, true);
  if (!found && unanswered != nullptr) *unanswered = view.missing();
  return found;
}

// The basis may be newer than what the mutation was made from. The mutation then gets none and is a conflict, since the
// log takes one state of a message only once, and the next try needs it.
void Node::add_bases(std::span<engine::Mutation> mutations) const {
  std::optional<MessageId> id;
  std::shared_ptr<const Message> basis;
  for (engine::Mutation& mutation : mutations) {
    if (!mutation.by_operator || mutation.kind == engine::Mutation::Kind::accept) continue;
    if (std::exchange(id, mutation.copy->id) != mutation.copy->id) {
      const bool needs_none = mutation.kind == engine::Mutation::Kind::remove && mutation.copy->is_external();
      std::optional<Message> found = needs_none ? std::nullopt : find_to_change(*id, engine::ReadDepth::without_bodies);
      basis = found && !is_replicated(*found) ? std::make_shared<const Message>(std::move(*found)) : nullptr;
    }
    if (basis && !mutation.copy->is_external()) give_identities(mutation, *basis);
    mutation.basis = basis && fits_basis(mutation, *basis) ? basis : nullptr;
  }
}

}  // namespace safegate::cluster
