#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/import/legacy_format.h"
#include "cluster/replica/records.h"

namespace safegate::cluster {

// Turns what 0.1.0 wrote into entries of the log. It remembers cancellations and progress for the copies that come
// later. The LegacyImporter owns it; call it only on the first shard's thread.
class LegacyConverter {
 public:
  // The clock must outlive it.
  explicit LegacyConverter(const Clock& clock) : clock_(clock) {}

  void convert_record(std::string_view bytes, std::vector<Entry>& entries);
  void convert_message(std::string bytes, bool is_from_partition, std::vector<Entry>& entries) const;
  void clear();

 private:
  struct Cancellation {
    std::string suffix;
    WallTime time;
  };

  void add_progress(LegacyMessage& message) const;
  bool is_cancelled(const LegacyMessage& message) const;

  const Clock& clock_;
  std::multimap<MessageId, Cancellation> cancellations_;
  // The latest state of each partition's first copy.
  std::map<uint16_t, LegacyMessage> progress_;
};

}  // namespace safegate::cluster
