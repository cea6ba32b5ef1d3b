#include "cluster/import/checkpoint.h"

#include "cluster/wire_format.h"
#include "store/write_transaction.h"

namespace safegate::cluster {

void fields(auto& io, StreamPosition& position) { io(position.next, position.checksum); }

void fields(auto& io, ImportProgress& progress) {
  io.choice(progress.stage, up_to(ImportProgress::Stage::ended));
  io(progress.positions);
}

// A damaged document makes the import read its streams again, which repeats some messages and loses none.
void Checkpoint::load(Done done) {
  const auto found = std::make_shared<std::optional<store::Document>>();
  const auto work = [key = key_, found](store::WriteTransaction& write_txn) {
    write_txn.flush_slots();
    *found = store::read_document(write_txn.txn(), key);
  };
  const auto take = [this, found, round = round_, done = std::move(done)] {
    if (round != round_) return;
    progress_.reset();
    if (*found) progress_ = decode<ImportProgress>((*found)->value, ClockReading()).value_or(ImportProgress());
    digest_ = *found ? DocumentWrite::digest_of(**found) : 0;
    done();
  };
  context_.writer.write({.work = work, .done = take});
}

void Checkpoint::commit(std::vector<Entry> entries, std::optional<ImportProgress> progress,
                        std::function<void(bool)> done) {
  uint64_t digest = digest_;
  if (progress) {
    const store::Document document{.key = key_, .value = encode(*progress, ClockReading())};
    digest = DocumentWrite::digest_of(document);
    entries.emplace_back(DocumentWrite{key_, digest_, document});
  }
  context_.propose(std::move(entries), [this, digest, round = round_, progress = std::move(progress),
                                        done = std::move(done)](const std::vector<EntryResult>* results) {
    if (round != round_) return;
    if (results == nullptr || (progress && results->back().result != engine::CommitResult::stored)) return done(false);
    if (progress) std::tie(progress_, digest_) = std::tie(progress, digest);
    done(true);
  });
}

}  // namespace safegate::cluster
