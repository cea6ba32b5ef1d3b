#include "cluster/replica/history.h"

#include "store/external_index.h"
#include "store/write_transaction.h"

namespace safegate::cluster {

void History::count(const engine::Mutation& mutation) {
  if (mutation.kind == engine::Mutation::Kind::accept) {
    ++received[mutation.copy->content->arrival.input];
    if (!mutation.copy->owner.sender.empty()) ++received_from[mutation.copy->owner.sender];
  }
  for (const std::string& input : mutation.inputs) ++received[input];
  if (mutation.counted_as == engine::CountedAs::sent) ++outcomes[mutation.output].sent;
  if (mutation.counted_as == engine::CountedAs::failed) ++outcomes[mutation.output].failed;
}

void History::write(store::WriteTransaction& write_txn) {
  for (engine::Mutation& message : messages) {
    // A message that the broker has handed out twice may be there already, and the log's version of it counts.
    if (!store::find_external_row(write_txn.txn(), message.copy->id, 0)) write_txn.add_external_copies(message, {});
  }
  store::WriterState& state = write_txn.writer_state();
  for (const auto& [input, count] : received) state.counters.component(input).totals.received += count;
  for (const auto& [sender, count] : received_from) state.counters.sender(sender).totals.received += count;
  for (const auto& [output, counts] : outcomes) {
    engine::ComponentTotals& totals = state.counters.component(output).totals;
    totals.sent += counts.sent;
    totals.sent_total += counts.sent;
    totals.failed_since_reset += counts.failed;
    totals.failed_total += counts.failed;
  }
  for (const HealthChange& change : health) change.write(write_txn);
  write_txn.touch_counters();
}

}  // namespace safegate::cluster
