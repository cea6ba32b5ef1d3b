#include "store/offline/verify.h"

#include <fmt/core.h>

#include "base/text.h"
#include "store/copy_groups.h"
#include "store/counters.h"
#include "store/documents.h"
#include "store/due_queue.h"
#include "store/format1/old_store.h"
#include "store/records.h"
#include "store/recovery.h"
#include "store/segment_usage.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

constexpr const char* kDamagedState = "its state and events fail their checksum";
constexpr const char* kDamagedHead = "its method, headers and target fail their checksum";
constexpr const char* kDamagedBody = "its body fails its checksum";

class StoreVerifier {
 public:
  StoreVerifier(const Database& store, const std::function<void(const Damage&)>& found)
      : txn_(store), counters_(txn_), found_(found) {}

  // Returns the number of messages. `passed` is given the bytes of each copy that has been read.
  uint64_t run(const std::function<void(uint64_t)>& passed) {
    txn_.database().index().check();
    const SegmentUsage usage(txn_);
    for (const uint32_t number : usage.missing(txn_)) {
      report(fmt::format("the file of segment {:08x} is missing, so what was stored there is lost", number),
             Damage::Cure::none);
    }
    scan_slots_up(txn_, 0, [&](uint64_t sequence, const Slot& slot) {
      check_copy(sequence, slot);
      passed(uint64_t{slot.content_size} + slot.state_size);
      return true;
    });
    check_count("pending messages", counters_.pending, pending_);
    check_count("messages in the Error Queue", counters_.errors, errors_);
    check_count("finished messages", counters_.finished, finished_);
    check_count("keys of waiting copies", rows_of(Table::queue), queue_keys_);
    for (const auto& [number, each] : usage.all()) {
      check_count(fmt::format("bytes in use in segment {:08x}", number), each.used, used_[number]);
    }
    return pending_ + errors_ + finished_;
  }

 private:
  void report(std::string what, Damage::Cure cure = Damage::Cure::rebuild_index) {
    found_({.store = txn_.store_number(), .what = std::move(what), .cure = cure});
  }

  void check_count(std::string_view things, uint64_t recorded, uint64_t seen) {
    if (recorded != seen) report(fmt::format("it counts {} {}, but {} were found", recorded, things, seen));
  }

  uint64_t rows_of(Table table) const {
    Cursor cursor(txn_, table);
    uint64_t rows = 0;
    for (auto row = cursor.first(); row; row = cursor.next()) ++rows;
    return rows;
  }

  void check_header(uint64_t sequence, Extent extent) {
    used_[extent.segment()] += extent.size;
    if (const auto record = txn_.record(extent, sequence); record && record->was_corrected) {
      report(fmt::format("a bit is flipped in segment {:08x}, at {}; its message is intact", extent.segment(),
                         extent.offset()),
             Damage::Cure::rewrite_records);
    }
  }

  void check_copy(uint64_t sequence, const Slot& slot) {
    if (slot.state > CopyState::document || sequence >= counters_.next_sequence ||
        read_slot(txn_, slot.root).root != slot.root || slot.root == 0) {
      return report(fmt::format("the slot of copy {} is damaged", sequence));
    }
    if (slot.root == sequence && !slot.is_document()) count_message(sequence, slot);
    check_header(sequence, slot.state_record());
    if (slot.owns_content()) check_header(sequence, slot.content_record());

    // Content that copies share is read once, with its owner.
    Snapshot snapshot(txn_);
    const Copy copy = snapshot.copy(sequence, slot,
                                    slot.owns_content() ? engine::ReadDepth::whole : engine::ReadDepth::without_bodies);
    if (copy.damaged && slot.is_document()) {
      report(fmt::format("the document {} fails its checksum", printable(document_names_of(txn_, sequence))),
             Damage::Cure::none);
    } else if (copy.damaged) {
      // Only its state has the id of an external copy.
      const bool has_id = copy.id.run != 0 && (copy.is_external() || !slot.has(Slot::kExternal));
      found_({txn_.store_number(), has_id ? copy.id_text() : "", std::string(name_of(slot.state)),
              !txn_.segments().contains(slot.state_record().segment()) ? "its segment is missing"
              : snapshot.state(sequence, slot).damaged                 ? kDamagedState
              : copy.content->arrival.input.empty()                    ? kDamagedHead
                                                                       : kDamagedBody});
    }
    if (!slot.is_queued()) return;
    ++queue_keys_;
    if (!has_queue_key(txn_, sequence, slot)) report(fmt::format("copy {} is in no queue", sequence));
  }

  void count_message(uint64_t root, const Slot& slot) {
    CopyGroup seen;
    for (const uint64_t member : members_of(txn_, root, slot)) seen.count(read_slot(txn_, member).state, 1);
    const CopyGroup recorded = read_copy_group(txn_, root, slot);
    if (seen.pending != recorded.pending || seen.errors != recorded.errors) {
      report(fmt::format("the counts of message {} do not match its copies", root));
    }
    if (seen.errors == 0 && seen.pending == 0 && slot.has(Slot::kCountedElsewhere)) return;
    ++(seen.errors > 0 ? errors_ : seen.pending > 0 ? pending_ : finished_);
  }

  const Transaction txn_;
  const Counters counters_;
  const std::function<void(const Damage&)>& found_;
  uint64_t pending_ = 0;
  uint64_t errors_ = 0;
  uint64_t finished_ = 0;
  uint64_t queue_keys_ = 0;
  std::map<uint32_t, uint64_t> used_;
};

// A migration makes everything but the records anew, so only those are checked.
uint64_t verify_old_store(const StoreLocation& location, const std::function<void(const Damage&)>& found) {
  uint64_t messages = 0;
  format1::OldStore(location.folder, false).each_copy([&](const format1::OldCopy& old) {
    messages += old.slot.root == old.sequence && !old.slot.has(Slot::kCountedElsewhere) ? 1 : 0;
    Copy copy;
    Content content;
    BodyCheck body;
    uint64_t run = 0;
    const char* what = decode_state(old.state, copy) ? nullptr : kDamagedState;
    if (old.slot.owns_content() && !decode_content(old.content, content, run, body)) {
      what = kDamagedHead;
    } else if (old.slot.owns_content() && check_of(old.body).checksum != body.checksum) {
      what = kDamagedBody;
    }
    if (what == nullptr) return;
    if (!copy.is_external()) copy.id = {run != 0 ? run : copy.id.run, location.number, old.slot.root};
    const bool has_state = old.slot.state <= CopyState::deleted;
    found({location.number, copy.id.run == 0 ? "" : copy.id_text(),
           std::string(has_state ? name_of(old.slot.state) : ""), what});
  });
  return messages;
}

}  // namespace

uint64_t verify(const DataFolder& folder, const std::function<void(const Damage&)>& found,
                const ProgressReport& report) {
  uint64_t total = 0;
  for (size_t number = 0; number < folder.stores(); ++number) total += folder.location(number).file_bytes();
  uint64_t done = 0;
  if (folder.is_key_assignment_damaged()) found({.what = "one of the two lines of the file `keys` is damaged"});
  uint64_t messages = 0;
  for (uint32_t number = 0; number < folder.stores(); ++number) {
    try {
      if (folder.format() < DataFolder::kFormat) {
        messages += verify_old_store(folder.location(number), found);
        continue;
      }
      const auto store = open_database(folder.location(number), LmdbFile::OpenMode::read_alone);
      messages += StoreVerifier(*store, found).run([&](uint64_t bytes) { report(done += bytes, total); });
    } catch (const StoreError& error) {
      found({.store = number,
             .what = error.is_damage() ? error.what() : fmt::format("it cannot be read ({})", error.what()),
             .cure = error.is_damage() ? Damage::Cure::rebuild_index : Damage::Cure::none});
    }
  }
  return messages;
}

}  // namespace safegate::store
