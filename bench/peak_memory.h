#pragma once

#include <algorithm>

#include "base/units.h"
#include "bench/process.h"
#include "bench/scenario_runner.h"

namespace safegate::bench {

// Reads a process's anonymous memory every few milliseconds, for as long as it lives.
class PeakMemory {
 public:
  PeakMemory(net::Loop& loop, const Process& process) : loop_(loop), process_(process) { read(); }
  double mib() const { return quotient(peak_, kMiB); }

 private:
  void read() {
    // If the process has ended, the runner's guard reports that.
    if (const Result<uint64_t> bytes = process_.anonymous_bytes()) peak_ = std::max(peak_, *bytes);
    loop_.timers().set(next_, now() + 10ms);
  }

  net::Loop& loop_;
  const Process& process_;
  uint64_t peak_ = 0;
  Timer next_{[this] { read(); }};
};

}  // namespace safegate::bench
