#include "config/connector_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "config/template.h"

namespace safegate::config {
namespace {

bool is_own_output(const Graph& graph, std::string_view name) {
  const Component* input = graph.find(name.substr(0, name.rfind('-')));
  return input != nullptr && input->own_output == name;
}

}  // namespace

ConnectorReader::ConnectorReader(const Graph& graph, const Registry& registry) : graph_(graph), registry_(registry) {
  for (const auto& [name, component] : graph.components) {
    if (component.role == Role::output && name != kForward && name != kCallback && !is_own_output(graph, name))
      targets_.push_back(name);
  }
  std::ranges::sort(targets_);
  targets_.push_back(kErrorQueue);
}

Connector ConnectorReader::read(const Value& value, const Component& owner) {
  owner_ = &owner;
  if (!value.present()) return {};
  const std::vector<Value> elements = value.list();
  const auto is_rule = [](const Value& element) { return element.kind() == Value::Kind::table; };
  if (std::ranges::none_of(elements, is_rule)) return {Rule{.to = read_names(value)}};

  Connector connector;
  bool settled = false;
  for (const Value& element : elements) {
    if (!is_rule(element)) {
      element.report_error(R"(a list has either names or rules; write this one as a rule, { to = "name" })");
      continue;
    }
    if (settled) element.warn("never used, since a rule before it always holds; put the rule without `if` last");
    const Table table = element.table();
    connector.push_back(read_rule(table));
    settled = settled || (table["if"].table().entries().empty() && !connector.back().script);
  }
  return connector;
}

Rule ConnectorReader::read_rule(const Table& table) {
  Rule rule;
  for (const auto& [property, pattern] : table["if"].table().entries()) {
    if (std::optional<Regex> regex = pattern.regex()) rule.conditions.push_back({property_name(property), *regex});
  }
  if (registry_.read_rule_script) rule.script = registry_.read_rule_script(table, *owner_);
  const Value to = table["to"].required(R"("name")");
  if (to.present()) rule.to = read_names(to);
  return rule;
}

std::vector<std::string> ConnectorReader::read_names(const Value& value) {
  const std::vector<Value> elements = value.list();
  if (elements.empty()) value.report_error("an empty list leads nowhere; name an output (a sink ends a message)");
  std::vector<std::string> names;
  std::unordered_set<std::string> seen;
  for (const Value& element : elements) {
    const std::optional<std::string> text = element.text();
    if (!text) continue;
    const std::string& name = names.emplace_back(trim(*text));
    check_name(element, name);
    if (!seen.insert(name).second)
      element.warn(fmt::format(R"("{}" is in the list twice, so it gets two copies)", name));
  }
  return names;
}

void ConnectorReader::check_name(const Value& value, const std::string& name) {
  if (name == kErrorQueue) return;
  const Component* target = graph_.find(name);
  if (!target) {
    std::string what = fmt::format(R"(there is no output named "{}")", name);
    if (suggestions_left_ > 0) {
      --suggestions_left_;
      what += fmt::format(R"(; the nearest right name is "{}")", nearest_name(name, targets_));
    }
    value.report_error(what);
  } else if (target->role == Role::input) {
    value.report_error(fmt::format(
        R"("{}" is an input, and a connector leads to outputs; to reach a router input, name a router output)", name));
  } else if (name == kForward || name == kCallback) {
    value.report_error(
        fmt::format(R"("{}" is built in, and no connector can lead to it; name an output of type http)", name));
  } else if (is_own_output(graph_, name)) {
    value.report_error(fmt::format(R"("{}" belongs to an input, and takes only that input's messages)", name));
  } else if (target->state.locker.name != owner_->state.locker.name) {
    value.report_error(fmt::format(R"("{}" is in the locker {}, and {} is in {}; only a router output crosses lockers)",
                                   name, target->state.locker.name, owner_->name, owner_->state.locker.name));
  }
}

}  // namespace safegate::config
