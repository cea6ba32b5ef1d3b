#include "cluster_simulation/delivery_checker.h"

#include <algorithm>

#include "message/message.h"

namespace safegate::simulation {

const DeliveryChecker::KnownMessage& DeliveryChecker::next_message(uint64_t machine, bool is_alone) {
  if (!messages_.empty() && sim_.chance(40)) {
    const KnownMessage& earlier = messages_[messages_.size() - 1 - sim_.below(sim_.chance(50) ? 1 : messages_.size())];
    // Only the machine that took a key by itself knows of it from the start.
    const bool is_known_there = earlier.lone_machine == machine || (earlier.lone_machine == 0 && !is_alone);
    if (earlier.options.dedup && is_known_there) return earlier;
  }
  KnownMessage& message = messages_.emplace_back(KnownMessage{.number = messages_.size(),
                                                              .input = kInputs[sim_.below(std::size(kInputs))],
                                                              .lone_machine = is_alone ? machine : 0,
                                                              .submitted = sim_.now});
  engine::EnqueueOptions& options = message.options;
  if (sim_.chance(keyed_percent_)) options.order_key = sim_.one_of({"1", "1", "2"});
  if (sim_.chance(keyed_percent_ / 2))
    options.dedup = engine::DedupClaim{{message.number, sim_.below(UINT64_MAX)}, 1, 1h};
  if (sim_.chance(keyed_percent_ / 4) && message.input != "sequence") options.delay = sim_.up_to(5s);
  if (sim_.chance(keyed_percent_ / 4) && options.order_key.empty()) options.owner = {"shop", "flow"};
  return message;
}

std::shared_ptr<Content> DeliveryChecker::content_of(const KnownMessage& message) const {
  auto content = std::make_shared<Content>(
      Content{.arrival = {.input = message.input}, .method = "POST", .path = std::to_string(message.number)});
  content->body = "message " + content->path;
  if (message.input != config::kHttpSafe) return content;
  DeliveryInstructions& delivery = content->delivery.emplace();
  delivery.target = delivery.origin = "http://target";
  delivery.callback = delivery.callback_origin = "http://sender";
  delivery.retry = {.max = 3, .interval = 300ms, .backoff = Backoff::fixed};
  return content;
}

void DeliveryChecker::on_commit_result(uint64_t request_id, engine::CommitResult commit_result, const MessageId& id) {
  using enum engine::CommitResult;
  KnownMessage& message = messages_[request_id];
  sim_.trace("#{} at {} with the key '{}' has the result {} and the id {}", request_id, message.input,
             message.options.order_key, static_cast<int>(commit_result), id.text());
  if (commit_result == unavailable || commit_result == full) return sim_.cover("a refused sender");
  sim_.require(commit_result == stored || (commit_result == duplicate && message.options.dedup),
               "#{} had the result {}", request_id, static_cast<int>(commit_result));
  if (commit_result == duplicate) sim_.cover("a repeat under a dedup key");
  const bool is_stored_again = commit_result == stored && std::exchange(message.is_stored, true);
  if (message.acknowledged == kNever) {
    message.acknowledged = sim_.now;
    message.id = id;
  }
  sim_.require(faults_ == Faults::lost_writes || (message.id == id && !is_stored_again),
               "the dedup key of #{} was taken twice", request_id);
}

uint64_t DeliveryChecker::draw(const KnownMessage& message, std::string_view output) const {
  uint64_t number = salt_ + message.number;
  for (const char each : output) number = (number ^ (number >> 29) ^ each) * 0x9e3779b97f4a7c15;
  return number >> 16;
}

bool DeliveryChecker::is_refused(const KnownMessage& message, std::string_view output) const {
  return output != config::kCallback && draw(message, output) % 100 < failing_percent_ / 2;
}

// A callback has other content, but its message has been sent before.
DeliveryChecker::KnownMessage& DeliveryChecker::message_with(const Copy& copy) {
  if (copy.component != config::kCallback) numbers_.try_emplace(copy.id, std::stoull(copy.content->path));
  return messages_.at(numbers_.at(copy.id));
}

DeliveryChecker::Reply DeliveryChecker::on_send(const Copy& copy, std::string_view node) {
  KnownMessage& message = message_with(copy);
  sim_.trace("{} sends #{}{} (copy {}, version {}) to {}, attempt {}", node, message.number, copy.suffix,
             copy.identity.key, copy.identity.version, copy.component, copy.attempts + 1);
  const bool is_callback = copy.component == config::kCallback;
  if (is_callback) sim_.cover("a callback");
  sim_.require(is_callback || copy.content->body == "message " + copy.content->path ||
                   (message.is_changed && copy.content->body == "edited"),
               "#{} was sent with the body '{}'", message.number, copy.content->body);
  Visit& visit = message.visits[copy.component];
  ++visit.all_starts;
  if (++visit.starts[copy.attempts] > 1 && !message.is_changed) {
    sim_.cover("a message that was sent twice");
    sim_.require(faults_ != Faults::none, "#{} was sent to {} twice", message.number, copy.component);
  }
  if (faults_ != Faults::lost_writes) check_order(message, copy);

  Reply reply{.delay = sim_.below(60) == 0 ? sim_.up_to(4s) : sim_.up_to(slowest_)};
  if (copy.destination == kLimitedOrigin && (message.lone_machine == 0 || copy.is_external())) {
    reply.permit = limited_permit_;
    const auto in_flight = static_cast<uint32_t>(limited_permit_.use_count() - 1);
    sim_.require(faults_ >= Faults::outages || in_flight <= setup_.destinations.limits(kLimitedOrigin).concurrency,
                 "the limited destination has {} attempts at once", in_flight);
  }
  const uint64_t drawn = draw(message, copy.component) / 100;
  if (drawn % 100 < failing_percent_ && copy.attempts <= drawn / 100 % 2) {
    reply.outcome = {.kind = engine::Outcome::Kind::connection_error, .status = 503};
  } else if (is_refused(message, copy.component)) {
    reply.outcome = {.kind = engine::Outcome::Kind::message_error, .status = 400};
  } else {
    reply.outcome.status = 200;
  }
  if (copy.component == config::kForward) reply.outcome.reply = std::make_shared<Content>();
  return reply;
}

void DeliveryChecker::check_order(const KnownMessage& message, const Copy& copy) const {
  const std::vector<std::string>& first_outputs = setup_.graph->find(message.input)->onward.front().to;
  if (message.is_changed || std::ranges::count(first_outputs, copy.component) == 0) return;
  const bool is_ordered = setup_.graph->find(copy.component)->ordered;
  if (!is_ordered && copy.order_key.empty()) return;
  for (const KnownMessage& earlier : messages_) {
    if (earlier.acknowledged >= message.submitted || earlier.is_changed || earlier.input != message.input ||
        earlier.lone_machine != message.lone_machine || (!is_ordered && earlier.options.order_key != copy.order_key)) {
      continue;
    }
    sim_.cover(is_ordered ? "a message behind another at an ordered output" : "a message behind another of its key");
    const auto visit = earlier.visits.find(copy.component);
    sim_.require(visit != earlier.visits.end() && visit->second.has_ended, "#{} has overtaken #{} at {}",
                 message.number, earlier.number, copy.component);
  }
}

void DeliveryChecker::on_finish(const Copy& copy, const engine::Outcome& outcome) {
  KnownMessage& message = message_with(copy);
  sim_.trace("#{} has the outcome {} at {}", message.number, outcome.status, copy.component);
  message.visits[copy.component].has_ended |= outcome.kind != engine::Outcome::Kind::connection_error;
}

DeliveryChecker::KnownMessage* DeliveryChecker::pick_acknowledged() {
  if (messages_.empty()) return nullptr;
  const size_t among = std::min<size_t>(messages_.size(), sim_.one_of({3, 10, 1000}));
  KnownMessage& message = messages_[messages_.size() - 1 - sim_.below(among)];
  return message.acknowledged == kNever ? nullptr : &message;
}

void DeliveryChecker::check_all_arrived(const std::set<std::pair<MessageId, std::string>>* errors) const {
  for (const KnownMessage& message : messages_) {
    if (message.acknowledged == kNever || message.is_withdrawn) continue;
    check_arrived(message, setup_.graph->find(message.input)->onward, message.is_changed ? nullptr : errors);
    for (const auto& [output, visit] : message.visits) {
      sim_.require(faults_ == Faults::lost_writes || visit.owes_start_after < visit.all_starts,
                   "an operator's change did not send #{} to {}", message.number, output);
    }
  }
}

void DeliveryChecker::check_arrived(const KnownMessage& message, const config::Connector& connector,
                                    const std::set<std::pair<MessageId, std::string>>* errors) const {
  const auto has_ended_at = [&](const std::string& name) {
    return message.visits.contains(name) && message.visits.at(name).has_ended;
  };
  if (connector.empty()) return;
  for (const std::string& name : connector.front().to) {
    const config::Component& output = *setup_.graph->find(name);
    sim_.require(has_ended_at(name), "#{} never reached {}", message.number, name);
    if (!is_refused(message, name)) {
      check_arrived(message, output.onward, errors);
      sim_.require(name != config::kForward || has_ended_at("callback"), "#{} had no callback", message.number);
    } else if (!output.on_failure.empty()) {
      sim_.cover("a fallback");
      check_arrived(message, output.on_failure, errors);
    } else if (errors != nullptr && name != config::kForward) {
      sim_.require(errors->contains({message.id, name}), "#{} is not in the Error Queue at {}", message.number, name);
    }
  }
}

}  // namespace safegate::simulation
