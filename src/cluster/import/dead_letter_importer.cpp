#include "cluster/import/dead_letter_importer.h"

#include "cluster/work/unreadable.h"

namespace safegate::cluster {
namespace {

constexpr Duration kRestAfterFailedTransfer = 5s;

}  // namespace

void DeadLetterImporter::tick() {
  transfer_.tick();
  if (loop_.now() < start_at_) return;
  start_at_ = kNever;
  checkpoint_.load([this] {
    const auto convert_batch = [this](std::string&& bytes, std::vector<Entry>& entries) {
      return convert(std::move(bytes), entries);
    };
    transfer_.start({.queue = dead_letter_stream(), .convert = convert_batch, .mark = "mark", .is_endless = true},
                    [this](bool /*is_complete*/) { start_at_ = loop_.now() + kRestAfterFailedTransfer; });
  });
}

void DeadLetterImporter::stop() {
  checkpoint_.cancel();
  transfer_.stop();
  start_at_ = {};
}

Status DeadLetterImporter::convert(std::string&& bytes, std::vector<Entry>& entries) const {
  Result<std::optional<std::vector<Message>>> batch = unpack_batch(loop_.codec, bytes);
  if (!batch) return batch.error();
  if (!*batch) batch->emplace().push_back(message_of_unreadable_bytes(std::move(bytes), loop_.clock.read()));
  for (Message& message : **batch) entries.emplace_back(Insert{std::move(message), Insert::Reason::handed_over});
  return Ok{};
}

}  // namespace safegate::cluster
