#pragma once

#include <vector>

#include "engine/message_reader.h"
#include "store/database.h"

// Reads what is pending, for operators. Any thread but a shard's may call, and the calls throw StoreError.
namespace safegate::store {

std::vector<engine::Backlog> read_backlogs(const std::vector<const Database*>& stores, engine::BacklogOrder order,
                                           const engine::KeyRange& range);

// These two read the slot of each pending copy, and few records.
std::vector<engine::OutputBacklog> read_output_backlogs(const std::vector<const Database*>& stores);
// Derives the health of lanes from their oldest copies that have failed.
std::vector<engine::LaneHealth> read_health_of_waiting(const std::vector<const Database*>& stores);

}  // namespace safegate::store
