#include "cluster/node.h"

#include <future>

#include "cluster/broker_store.h"

namespace safegate::cluster {
namespace {

constexpr Duration kCountTimeout = 3s, kChangeTimeout = 10s;

// The store drops a callback that it cannot answer, and the caller then need not wait.
template <typename T>
struct ReplyPromise {
  ~ReplyPromise() { give(std::nullopt); }
  void give(std::optional<T> value) {
    if (!std::exchange(is_given, true)) promise.set_value(std::move(value));
  }

  std::promise<std::optional<T>> promise;
  bool is_given = false;
};

}  // namespace

template <typename T, typename Task>
std::optional<T> Node::ask_store(Duration timeout, Task task) const {
  auto reply = std::make_shared<ReplyPromise<T>>();
  auto answer = reply->promise.get_future();
  loop_.post([store = store_, task = std::move(task), reply = std::move(reply)] {
    task(*store, [reply](T value) { reply->give(std::move(value)); });
  });
  return answer.wait_for(timeout) == std::future_status::ready ? answer.get() : std::nullopt;
}

Node::Node(Dependencies deps, uint64_t run)
    : settings_(deps.settings),
      loop_(deps.loop),
      handler_{settings_.node, run, deps.reader, deps.control, {}, std::move(deps.apply_to_own)},
      peers_(settings_, std::move(deps.admin_token)) {
  handler_.held = [this](engine::BacklogOrder order) {
    using Held = std::vector<engine::Backlog>;
    return ask_store<Held>(kCountTimeout, [order](BrokerStore& store, auto give) { give(store.held(order)); })
        .value_or(Held());
  };
}

std::unique_ptr<engine::Store> Node::open_store(engine::MutationSink& own_store,
                                                std::function<bool()> is_own_store_full, net::Resolver& resolver,
                                                Duration dedup_window, Streams::Bookmarks bookmarks) {
  auto store = std::make_unique<BrokerStore>(
      BrokerStore::Dependencies{loop_, settings_, own_store, std::move(is_own_store_full), resolver},
      Streams::StartOptions{settings_.name, handler_.run, dedup_window, std::move(bookmarks)});
  store_ = store.get();
  return store;
}

std::optional<std::string_view> Node::why_not_ready() const { return store_->why_not_ready(); }

std::unique_ptr<admin::ClusterView> Node::cluster_view() const {
  return std::make_unique<ScatterGatherView>(*this, settings_, handler_, peers_);
}

std::optional<uint64_t> Node::count_in_broker() const {
  return ask_store<uint64_t>(kCountTimeout, [](BrokerStore& store, auto give) { store.count_in_broker(give); });
}

Result<std::string> Node::answer(std::string_view query, const BeforeAction& before_action) const {
  const std::optional<PeerQuery> read = decode_peer_query(query);
  if (!read) return Error{"the body is not a question from a node of this version"};
  // A node that is catching up may have read of errors, and not yet of their removal.
  if (store_->is_catching_up()) return Error{"this node is catching up"};
  return encode_peer_reply(handler_.handle(*read, before_action));
}

bool Node::apply_control(const std::string& component, engine::ControlChange::Kind kind) const {
  const auto task = [=](BrokerStore& store, auto give) {
    store.apply_control(component, kind, [give] { give(Ok{}); });
  };
  return ask_store<Ok>(kChangeTimeout, task).has_value();
}

bool Node::cancel(const engine::CopySelection& selection) const {
  const auto task = [=](BrokerStore& store, auto give) {
    store.cancel(selection.id, selection.suffix, [give] { give(Ok{}); });
  };
  return ask_store<Ok>(kChangeTimeout, task).has_value();
}

std::vector<engine::ActionResult> Node::apply_where_stored(const engine::Action& action,
                                                           std::span<const engine::CopySelection> selections) const {
  using Kind = engine::ActionResult::Kind;
  std::vector<engine::ActionResult> results(selections.size(), {Kind::not_found, "There is no such message."});
  const PeerQuery query{
      .topic = PeerQuery::Topic::action, .selections = {selections.begin(), selections.end()}, .action = action};
  for (const PeerReply& said : ScatterGatherView(*this, settings_, handler_, peers_).ask(query)) {
    for (size_t i = 0; i < std::min(said.results.size(), results.size()); ++i) {
      if (said.results[i].kind != Kind::not_found) results[i] = said.results[i];
    }
  }
  return results;
}

}  // namespace safegate::cluster
