#pragma once

#include <cstdint>
#include <unordered_map>

#include "base/units.h"
#include "message/copy.h"

namespace safegate::shard {

// Estimates the memory that a copy takes.
inline uint64_t footprint(const Copy& copy) { return copy.content->size() + 1024 + copy.events.size() * 160; }

// What a lane's latest attempts say of its destination.
enum class Standing : uint8_t { healthy, unproven, failing };
inline constexpr Standing kStandings[] = {Standing::healthy, Standing::unproven, Standing::failing};

struct InFlightLoad {
  uint32_t count = 0;
  uint64_t bytes = 0;
};

// What one shard spends on sending, over all its stores. A lane or a sender may hold only so much as is in proportion
// to what is still free, so none can fill the budget. The Shard owns it; use it only on that shard's thread.
class SendBudget {
 public:
  // The bytes in flight that all attempts share. As much again is kept for first attempts, and for small ones.
  static constexpr uint64_t kInFlightBytes = 96 * kMiB;
  static constexpr uint64_t kWaitingBytes = 16 * kMiB;
  static constexpr uint64_t kLaneWaitingBytes = 4 * kMiB;
  // Two batches of large messages outgrow kLaneWaitingBytes, and a copy that must be read back from the store costs
  // twice as much. So a healthy lane may hold more, as long as the copies are few.
  static constexpr uint64_t kShortLaneWaitingBytes = 12 * kMiB;
  static constexpr size_t kShortLaneCopies = 1024;
  static constexpr uint64_t kSmallLaneBytes = 512 * kKiB;

  // One attempt's part of the budget.
  struct Charge {
    // The hash of its sender.
    uint64_t sender = 0;
    Standing standing = Standing::healthy;
    uint64_t bytes = 0;
    // The copy is not in memory yet, so those that are come first.
    bool is_stored = false;
  };

  // `sockets` is the most attempts in flight, and at least 2.
  explicit SendBudget(uint32_t sockets = 4096) : sockets_(sockets) {}

  // Whether a lane that has `own` in flight may start the attempt.
  bool allows(const InFlightLoad& own, const Charge& wanted) const;
  // Whether there is room to try more attempts at a lane that has not answered yet.
  bool has_plenty() const { return in_flight_.count < sockets_ / 4 && in_flight_.bytes < kInFlightBytes / 2; }
  // Adds the charge, or with -1 takes it away.
  void count(InFlightLoad& own, const Charge& charge, int change);

  uint32_t sockets() const { return sockets_; }
  const InFlightLoad& in_flight() const { return in_flight_; }

  // Copies that are held in memory and have not started, and what unanswered fetches may bring.
  uint64_t waiting_bytes = 0;

 private:
  struct SenderLoad {
    uint32_t unhealthy = 0;
    uint64_t bytes = 0;
  };

  SenderLoad load_of(uint64_t sender) const;
  bool has_socket_for(const InFlightLoad& own, const Charge& wanted) const;

  uint32_t sockets_;
  InFlightLoad in_flight_;
  // The attempts that were started by lanes that were not healthy.
  uint32_t unhealthy_ = 0;
  // The configuration names the senders, so they are few.
  std::unordered_map<uint64_t, SenderLoad> senders_;
};

}  // namespace safegate::shard
