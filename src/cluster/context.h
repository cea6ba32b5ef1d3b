#pragma once

#include <functional>

#include "base/time.h"
#include "base/timer_wheel.h"
#include "cluster/broker/broker.h"
#include "cluster/packet_codec.h"

namespace safegate::cluster {

using Done = std::function<void()>;
// Runs a task on some thread, after those that were given before. Any thread may call it.
using Post = std::function<void(Done)>;

// How the cluster's parts on one loop reach the world, so that a simulation can stand in for all of it. What it refers
// to must outlive them.
struct LoopContext {
  Instant now() const { return clock.read().instant; }
  // Fires the timer once the present callback has unwound.
  void soon(Timer& timer) const { timers.set(timer, Instant()); }

  const Clock& clock;
  TimerWheel& timers;
  Post post;
  Broker& broker;
  PacketCodec& codec;
};

}  // namespace safegate::cluster
