#pragma once

#include <vector>

#include "engine/message_reader.h"
#include "store/data_folder.h"

namespace safegate::store {

// Reads a data folder's stores while their committers write. The Gateway owns it, and the folder must outlive it. Any
// thread but a shard's may call, several at once.
class LocalMessageReader final : public engine::MessageReader {
 public:
  explicit LocalMessageReader(const DataFolder& folder);

  std::optional<Message> find(const MessageId& id, engine::ReadDepth depth) const override;
  Result<engine::SearchPage> search(const engine::SearchFilter& filter, std::string_view cursor, size_t limit,
                                    Duration time_budget) const override;
  engine::Totals totals() const override;
  std::vector<engine::Backlog> backlogs(engine::BacklogOrder order, const engine::KeyRange& range) const override;
  std::vector<engine::OutputBacklog> output_backlogs() const override;
  std::vector<engine::ErrorGroup> error_groups() const override;

  std::vector<engine::LaneHealth> stored_health() const;
  // Derives the health of lanes from their oldest copies that have failed. It reads the slot of each pending copy.
  std::vector<engine::LaneHealth> health_of_waiting() const;
  TextMap<std::vector<engine::MinuteCounts>> throughput(Instant now) const;

 private:
  std::vector<const Database*> stores_;
};

}  // namespace safegate::store
