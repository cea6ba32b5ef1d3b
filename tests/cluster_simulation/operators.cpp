#include "cluster_simulation/operators.h"

#include <algorithm>

#include "engine/action_plan.h"

namespace safegate::simulation {
namespace {

using ActionKind = engine::Action::Kind;

constexpr const char* kStoppable[] = {"guarded", "ordered", "http://plain"};

bool has_unfinished_copy(const Message& message) { return std::ranges::any_of(message.copies, is_unfinished); }

// A message that has ended may be in another node's history only.
std::optional<Message> find_to_change(const SimulatedNode& node, Operators::Nodes nodes, const MessageId& id) {
  std::optional<Message> message = node.find(id);
  if (message) cluster::make_external(*message);
  for (size_t i = 0; !message && i < nodes.size(); ++i) {
    message = nodes[i]->find(id);
    if (!message) continue;
    cluster::make_external(*message);
    // The wire format moves its instants to this node's timeline.
    message = cluster::decode<Message>(cluster::encode(*message, nodes[i]->now()), node.now());
  }
  return message;
}

}  // namespace

void Operators::act(Nodes nodes) {
  DeliveryChecker::KnownMessage* known = surroundings_.deliveries.pick_acknowledged();
  if (known == nullptr) return;
  for (SimulatedNode* node : nodes) node->settle(known->id);
  engine::Action action{.kind = sim_.one_of({ActionKind::cancel, ActionKind::retry_now, ActionKind::reprocess,
                                             ActionKind::resend, ActionKind::edit, ActionKind::remove})};
  if (action.kind == ActionKind::edit || (action.kind == ActionKind::resend && sim_.chance(20))) action.body = "edited";
  const auto changed = std::make_shared<std::set<cluster::CopyVersion>>();
  for (int left = sim_.one_of({1, 1, 2}); left > 0; --left)
    plan_and_submit(*nodes[sim_.below(nodes.size())], nodes, *known, action, changed);
}

void Operators::plan_and_submit(SimulatedNode& node, Nodes nodes, DeliveryChecker::KnownMessage& known,
                                const engine::Action& action, const Changed& changed) {
  const std::optional<Message> message = find_to_change(node, nodes, known.id);
  if (!message) return;
  auto plan = engine::plan_action(*surroundings_.setup.graph, action, *message, {known.id}, node.now());
  if (!plan || plan->changes.empty()) return;
  known.is_changed = true;
  known.is_withdrawn |= action.kind == ActionKind::cancel || action.kind == ActionKind::remove;
  const auto basis = has_unfinished_copy(*message) ? nullptr : std::make_shared<const Message>(*message);
  std::vector<engine::Mutation> mutations;
  for (engine::ActionPlan::Change& change : plan->changes) {
    engine::Mutation& mutation = mutations.emplace_back(std::move(change.mutation));
    std::map<std::string, unsigned> starts;
    mutation.each_copy([&](const std::unique_ptr<Copy>& copy) {
      if (copy->state == CopyState::pending) starts[copy->component] = known.visits[copy->component].all_starts;
    });
    const auto from = cluster::CopyVersion::of(*mutation.copy);
    const bool deletes = mutation.kind == engine::Mutation::Kind::remove;
    mutation.basis = basis;
    mutation.commit_listener = this;
    mutation.request_id = request([this, &known, changed, from, starts, deletes, revives = basis != nullptr] {
      sim_.cover(deletes ? "a deleted message" : revives ? "a revived message" : "a changed message");
      sim_.require(changed->insert(from).second || surroundings_.faults == Faults::lost_writes,
                   "two operators have both changed #{}", known.number);
      known.is_deleted |= deletes;
      for (const auto& [output, count] : starts) known.visits[output].owes_start_after = count;
    });
    sim_.trace("request {} on {} is action {} on #{} (copy {}, version {}){}", mutation.request_id, node.name(),
               static_cast<int>(action.kind), known.number, from.key, from.version, basis ? ", which has ended" : "");
  }
  node.submit(std::move(mutations));
}

void Operators::extend_document(SimulatedNode& node) {
  const std::string key = sim_.one_of({"list/1", "list/2"}), word = fmt::format("<{}>", on_stored_.size());
  const store::Document before = read_document(store::Transaction(node.replica()), key).value_or(store::Document());
  std::vector<engine::Mutation> mutations;
  mutations.push_back(
      {.kind = engine::Mutation::Kind::custom,
       .copy = std::make_unique<Copy>(Copy{.state = CopyState::finished}),
       .operation = replace_document(before, store::Document{key, {key + "/alias"}, before.value + word}),
       .commit_listener = this,
       .request_id = request([this, key, word] {
         sim_.cover("a changed document");
         words_[key].push_back(word);
       })});
  node.submit(std::move(mutations));
}

void Operators::stop_or_start(SimulatedNode& node) {
  using enum engine::ControlChange::Kind;
  const char* const name = kStoppable[sim_.below(std::size(kStoppable))];
  control(node, name, node.is_stopped(name) ? start : stop);
}

bool Operators::start_all(SimulatedNode& node) {
  bool had_any = false;
  for (const char* name : kStoppable) {
    if (node.is_stopped(name)) control(node, name, engine::ControlChange::Kind::start);
    had_any |= node.is_stopped(name);
  }
  return had_any;
}

void Operators::control(SimulatedNode& node, const std::string& name, engine::ControlChange::Kind kind) {
  sim_.trace("request {} on {} {} {}", on_stored_.size(), node.name(),
             kind == engine::ControlChange::Kind::stop ? "stops" : "starts", name);
  node.submit(engine::ControlChange{name, kind, this, request([] {})});
}

uint64_t Operators::request(Done on_stored) {
  on_stored_.push_back(std::move(on_stored));
  return on_stored_.size() - 1;
}

void Operators::on_commit_result(uint64_t request_id, engine::CommitResult commit_result, const MessageId& /*id*/) {
  sim_.trace("request {} has the result {}", request_id, static_cast<int>(commit_result));
  if (commit_result == engine::CommitResult::conflict) sim_.cover("an operator's conflict");
  if (commit_result == engine::CommitResult::stored) on_stored_[request_id]();
}

void Operators::check_outcome(const SimulatedNode& node) const {
  if (surroundings_.faults == Faults::lost_writes) return;
  for (const auto& [key, words] : words_) {
    const store::Document document = read_document(store::Transaction(node.replica()), key).value_or(store::Document());
    for (const std::string& word : words)
      sim_.require(document.value.find(word) != std::string::npos, "{} lacks {} in {}", node.name(), word, key);
  }
  for (const DeliveryChecker::KnownMessage& known : surroundings_.deliveries.messages())
    sim_.require(!known.is_deleted || !node.find(known.id), "{} still has #{}, which was deleted", node.name(),
                 known.number);
}

}  // namespace safegate::simulation
