#include "cluster/clerk.h"

#include "base/units.h"

namespace safegate::cluster {
namespace {

// Fewer syncs leave more of the disk to a broker that shares it.
constexpr Duration kNotesLinger = 25ms;
constexpr uint64_t kMostNotedBytes = 64 * kMiB;

uint64_t weight_of(const engine::Step& step) { return kKiB + (step.copy->content ? step.copy->content->size() : 0); }

}  // namespace

template <typename Item>
void Clerk::hand_over(Item item, OnVerdict done) {
  item.waiter = this;
  item.ticket = next_ticket_++;
  waiting_.emplace(item.ticket, std::move(done));
  store_.submit(std::move(item));
  loop_.soon(another_turn_);
}

void Clerk::write(engine::Step step, OnVerdict done) {
  hand_over_notes();
  hand_over(std::move(step), std::move(done));
}

void Clerk::write(engine::Switch change, OnVerdict done) {
  hand_over_notes();
  hand_over(std::move(change), std::move(done));
}

void Clerk::note(engine::Step step) {
  if (noted_bytes_ > kMostNotedBytes) return;
  noted_bytes_ += weight_of(step);
  notes_.push_back(std::move(step));
  if (!lingering_.armed()) loop_.timers().set(lingering_, loop_.now() + kNotesLinger);
}

void Clerk::hand_over_notes() {
  lingering_.cancel();
  for (engine::Step& step : notes_) {
    OnVerdict done = [this, bytes = weight_of(step)](engine::Verdict, const MessageId&) { noted_bytes_ -= bytes; };
    hand_over(std::move(step), std::move(done));
  }
  notes_.clear();
}

void Clerk::on_verdict(uint64_t ticket, engine::Verdict verdict, const MessageId& id) {
  waiting_.extract(ticket).mapped()(verdict, id);
}

engine::Step step_about(engine::Step::Kind kind, const MessageId& id, const Lineage& lineage) {
  return {.kind = kind,
          .copy = std::make_unique<Copy>(Copy{.id = id, .state = CopyState::finished, .lineage = lineage})};
}

}  // namespace safegate::cluster
