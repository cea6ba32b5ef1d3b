#include "engine/late_failure.h"

#include <algorithm>

#include "engine/router.h"

namespace safegate::engine {

SentCopy SentCopy::of(const Copy& copy) {
  if (copy.is_external()) return {copy.id, copy.component, copy.identity.key, copy.identity.version};
  return {copy.id, copy.component, copy.handle.sequence, copy.handle.version};
}

std::optional<Mutation> fail_late(const config::Graph& graph, const Message& message, const LateFailure& failure,
                                  ClockReading now) {
  const std::string& name = failure.copy.output;
  const auto sent = std::ranges::find(message.copies, failure.copy.number,
                                      [](const Copy& copy) { return SentCopy::of(copy).number; });
  if (sent == message.copies.end() || sent->damaged || sent->state == CopyState::deleted) return std::nullopt;
  const bool is_still_there = SentCopy::of(*sent).version == failure.copy.version ||
                              (sent->state == CopyState::finished && sent->component == name);
  // A mutation for a pending copy would void its attempt at the next output, so a copy that has ended carries the new
  // copy.
  auto carrier = sent;
  if (!is_still_there && sent->state == CopyState::pending) {
    carrier = std::ranges::find(message.copies, CopyState::finished, &Copy::state);
    if (carrier == message.copies.end()) carrier = sent;
  }
  Mutation mutation{
      .copy = std::make_unique<Copy>(*carrier), .output = name, .counted_as = CountedAs::failed, .by_operator = true};
  Router router(graph, mutation, now);
  Copy& copy = is_still_there ? *mutation.copy : router.spawn(*sent, "");
  copy.component = name;
  copy.stage = Stage::send;
  router.fail(copy, failure.cause, failure.detail, failure.properties);
  const config::Component* output = graph.find(name);
  if (output == nullptr || output->on_failure.empty() || copy.is_resend) {
    router.put_in_error_queue(copy);
  } else {
    std::erase_if(copy.marks, [&](const FailureMark& mark) { return mark.output == name; });
    copy.marks.push_back({name, failure.cause, now.wall});
    router.follow(copy, output->on_failure, Stage::send);
  }
  return mutation;
}

}  // namespace safegate::engine
