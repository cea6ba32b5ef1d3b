#include "cluster/node.h"

#include <future>

#include "cluster/broker_store.h"

namespace safegate::cluster {
namespace {

constexpr Duration kCountPatience = 3s, kChangePatience = 10s;

// The store drops a callback that it cannot answer, and the caller then need not wait.
template <typename T>
struct Reply {
  ~Reply() { give(std::nullopt); }
  void give(std::optional<T> value) {
    if (!std::exchange(is_given, true)) promise.set_value(std::move(value));
  }

  std::promise<std::optional<T>> promise;
  bool is_given = false;
};

}  // namespace

template <typename T, typename Task>
std::optional<T> Node::ask_store(Duration patience, Task task) const {
  auto reply = std::make_shared<Reply<T>>();
  auto answer = reply->promise.get_future();
  loop_.post([store = store_, task = std::move(task), reply = std::move(reply)] {
    task(*store, [reply](T value) { reply->give(std::move(value)); });
  });
  return answer.wait_for(patience) == std::future_status::ready ? answer.get() : std::nullopt;
}

Node::Node(Surroundings surroundings, uint64_t run)
    : settings_(surroundings.settings),
      loop_(surroundings.loop),
      witness_{settings_.node,       run, surroundings.archive,
               surroundings.control, {},  std::move(surroundings.apply_to_own)},
      peers_(settings_, std::move(surroundings.admin_token)) {
  witness_.held = [this] {
    using Held = std::vector<engine::Backlog>;
    return ask_store<Held>(kCountPatience, [](BrokerStore& store, auto give) { give(store.held()); }).value_or(Held());
  };
}

std::unique_ptr<engine::Store> Node::open_store(engine::StepSink& own_store, std::function<bool()> is_own_store_full,
                                                std::vector<net::Address> name_servers, Duration dedup_window,
                                                Streams::Bookmarks bookmarks) {
  auto store = std::make_unique<BrokerStore>(
      BrokerStore::Surroundings{loop_, settings_, own_store, std::move(is_own_store_full), std::move(name_servers)},
      Streams::Start{settings_.name, witness_.run, dedup_window, std::move(bookmarks)});
  store_ = store.get();
  return store;
}

std::optional<std::string_view> Node::why_not_ready() const { return store_->why_not_ready(); }

std::unique_ptr<engine::Survey> Node::survey() const {
  return std::make_unique<Survey>(*this, settings_, witness_, peers_);
}

std::optional<uint64_t> Node::count_in_broker() const {
  return ask_store<uint64_t>(kCountPatience, [](BrokerStore& store, auto give) { store.count_in_broker(give); });
}

Result<std::string> Node::answer(std::string_view question) const {
  const std::optional<Question> read = unpack_question(question);
  if (!read) return Error{"the body is not a question from a node of this version"};
  // It may have read of errors, and not yet of their end.
  if (store_->is_catching_up()) return Error{"this node is catching up"};
  return pack_testimony(witness_.testify(*read));
}

bool Node::flip(const std::string& component, engine::Switch::Kind kind) const {
  const auto task = [=](BrokerStore& store, auto give) { store.flip(component, kind, [give] { give(Ok{}); }); };
  return ask_store<Ok>(kChangePatience, task).has_value();
}

bool Node::cancel(const engine::Subject& subject) const {
  const auto task = [=](BrokerStore& store, auto give) {
    store.cancel(subject.id, subject.suffix, [give] { give(Ok{}); });
  };
  return ask_store<Ok>(kChangePatience, task).has_value();
}

std::vector<engine::ActionResult> Node::apply_where_stored(const engine::Action& action,
                                                           std::span<const engine::Subject> subjects) const {
  using Kind = engine::ActionResult::Kind;
  std::vector<engine::ActionResult> results(subjects.size(), {Kind::not_found, "There is no such message."});
  const Question question{
      .about = Question::About::action, .subjects = {subjects.begin(), subjects.end()}, .action = action};
  for (const Testimony& said : Survey(*this, settings_, witness_, peers_).ask(question)) {
    for (size_t i = 0; i < std::min(said.results.size(), results.size()); ++i) {
      if (said.results[i].kind != Kind::not_found) results[i] = said.results[i];
    }
  }
  return results;
}

}  // namespace safegate::cluster
