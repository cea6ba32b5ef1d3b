#include "cluster/replica/joiner.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/replica/apply.h"
#include "cluster/replica/export.h"
#include "cluster/replica/restore.h"
#include "store/error.h"

namespace safegate::cluster {

Joiner::Joiner(const ReplicaContext& context, std::span<const std::unique_ptr<LocalWriter>> writers, Hooks hooks)
    : context_(context), writers_(writers), hooks_(std::move(hooks)) {
  const Bookmark bookmark = store::or_exit([&] { return Bookmark::read(store::Transaction(*context.databases[0])); });
  has_joined_ = bookmark.is_swept != 0;
  must_offer_ = bookmark.offer_below != 0;
  if (must_offer_) stopped_ = context.stopped();
}

void Joiner::on_restore(const LogPosition& position) {
  on_interrupted();
  has_joined_ = false;
  const auto found = std::make_shared<std::pair<Bookmark, std::vector<std::string>>>();
  const auto work = [this, position, found](store::WriteTransaction& write_txn) {
    *found = {begin_restore(write_txn, position), context_.stopped()};
  };
  const auto done = [this, found] {
    if (!must_offer_) stopped_ = std::move(found->second);
    must_offer_ = found->first.offer_below != 0;
    erase_dedup_keys_from("");
  };
  writers_.front()->write({.work = work, .done = done, .is_alone = true});
}

void Joiner::erase_dedup_keys_from(const std::string& key) {
  const auto next = std::make_shared<std::optional<std::string>>();
  const auto work = [key, next](store::WriteTransaction& write_txn) {
    if (!erase_dedup_keys(write_txn, next->emplace(key))) next->reset();
  };
  const auto done = [this, next] {
    if (*next) erase_dedup_keys_from(**next);
  };
  writers_.front()->write_next({.work = work, .done = done, .is_alone = true});
}

void Joiner::on_interrupted() {
  ++round_;
  is_under_way_ = false;
}

void Joiner::tick() {
  if (has_joined_ || std::exchange(is_under_way_, true)) return;
  const auto offers = std::make_shared<bool>();
  const auto work = [this, offers](store::WriteTransaction& write_txn) {
    Bookmark bookmark = Bookmark::read(write_txn.txn());
    if (lacks_own_write(write_txn.txn(), bookmark, context_.node)) bookmark.offer_below = bookmark.replicated_from;
    bookmark.write(write_txn.txn());
    *offers = bookmark.offer_below != 0;
  };
  const auto done = [this, offers, round = round_] {
    if (round != round_) return;
    if (*offers && !std::exchange(must_offer_, true))
      log::error("cluster: the broker has lost records that this node wrote, so the node offers what it had");
    *offers ? offer_next(std::make_shared<Export>(context_.databases, Export::Scope::offer), 0)
            : sweep(writers_.size() - 1, std::make_shared<Sweep>());
  };
  writers_.front()->write({.work = work, .done = done});
}

// An offer that is cut short begins again, and what the log has taken already is then a conflict.
void Joiner::offer_next(const std::shared_ptr<Export>& source, uint64_t offered) {
  context_.read_next(source, [this, source, offered, round = round_](std::vector<Entry> entries) {
    if (round != round_) return;
    const bool is_last = entries.empty();
    const uint64_t messages = offered + std::ranges::count_if(entries, [](const Entry& each) {
                                return std::holds_alternative<Insert>(each);
                              });
    if (offered == 0) {
      for (const std::string& name : stopped_) entries.emplace_back(Control{name});
    }
    if (messages > 0) hooks_.hold_dispatch(true);
    hooks_.propose(std::move(entries), [=, this](bool is_applied) {
      if (round != round_) return;
      if (!is_applied) return on_interrupted();
      if (!is_last) return offer_next(source, messages);
      if (messages > 0) log::info("cluster: this node has offered the cluster {} messages from its own disk", messages);
      sweep(writers_.size() - 1, std::make_shared<Sweep>());
    });
  });
}

void Joiner::sweep(size_t store, const std::shared_ptr<Sweep>& progress) {
  const auto has_more = std::make_shared<bool>();
  const auto work = [progress, has_more](store::WriteTransaction& write_txn) { *has_more = progress->run(write_txn); };
  const auto done = [this, store, progress, has_more, round = round_] {
    if (round != round_) return;
    progress->committed();
    if (*has_more) return sweep(store, progress);
    store > 0 ? sweep(store - 1, std::make_shared<Sweep>()) : finish();
  };
  writers_[store]->write({.work = work, .done = done});
}

void Joiner::finish() {
  const auto work = [this](store::WriteTransaction& write_txn) {
    Bookmark bookmark = Bookmark::read(write_txn.txn());
    if (lacks_own_write(write_txn.txn(), bookmark, context_.node)) bookmark.last_own_write = {};
    bookmark.offer_below = 0;
    bookmark.is_swept = 1;
    bookmark.write(write_txn.txn());
  };
  const auto done = [this, round = round_] {
    must_offer_ = false;
    if (round != round_) return;
    has_joined_ = true;
    is_under_way_ = false;
    hooks_.hold_dispatch(false);
    hooks_.on_joined();
  };
  writers_.front()->write({.work = work, .done = done});
}

}  // namespace safegate::cluster
