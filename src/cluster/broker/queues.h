#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

// The broker's queues and streams. docs/cluster.md says what each is for. Any thread may call these functions.
namespace safegate::cluster {

// A queue or a stream. It is a plain value.
struct Queue {
  enum class Kind : uint8_t { work, leader, canary, index, dead_letters, log };

  bool operator==(const Queue&) const = default;
  bool is_stream() const { return kind >= Kind::index; }

  // The routing key, which is the queue's name without the cluster's.
  std::string key;
  Kind kind = Kind::work;
};

inline constexpr size_t kWorkQueues = 8;

Queue work_queue(size_t number);
inline Queue leader_queue() { return {"v2.leader", Queue::Kind::leader}; }
inline Queue canary_queue() { return {"v2.canary", Queue::Kind::canary}; }
inline Queue index_stream() { return {"v2.index", Queue::Kind::index}; }
inline Queue dead_letter_stream() { return {"v2.dead", Queue::Kind::dead_letters}; }
Queue log_stream(uint64_t epoch, uint64_t generation);
Queue snapshot_stream(uint64_t epoch, uint64_t generation);

// RabbitMQ 4 refuses a message above 16 MiB unless it is told otherwise, and a large one holds up its connection.
inline constexpr size_t kLargestPublish = size_t{4} << 20;

using QueueArguments = std::vector<std::pair<std::string_view, std::variant<int64_t, bool, std::string>>>;
QueueArguments arguments_of(Queue::Kind kind, const std::string& exchange);

}  // namespace safegate::cluster
