#pragma once

#include "support/process.h"
#include "support/scratch_folder.h"
#include "support/shim/controls.h"
#include "support/wait.h"

namespace safegate::test {

// Controls the fault shim in each process that is started with environment(), across restarts too.
// The test owns it, and declares it before the Gateway. Any thread may set a control.
class FaultInjector {
 public:
  FaultInjector();
  ~FaultInjector();

  Environment environment() const;

  FaultControls& operator*() const { return *controls_; }
  FaultControls* operator->() const { return controls_; }
  void step_wall_clock(std::chrono::seconds step) const { controls_->wall_clock_lead_seconds += step.count(); }
  // Steps the wall clock into the second that is given as in 2030-01-31T09:30:00Z. It runs on from there.
  void set_wall_clock(const std::string& time) const;

 private:
  ScratchFolder folder_;
  FaultControls* controls_;
};

}  // namespace safegate::test
