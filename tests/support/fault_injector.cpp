#include "support/fault_injector.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>

#include "support/paths.h"
#include "support/socket.h"

namespace safegate::test {

FaultInjector::FaultInjector() {
  const std::string path = folder_.write("controls", std::string(sizeof(FaultControls), '\0'));
  const Fd file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  void* mapped = ::mmap(nullptr, sizeof(FaultControls), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  require_call(mapped != MAP_FAILED, "mmap");
  controls_ = static_cast<FaultControls*>(mapped);
}

FaultInjector::~FaultInjector() { ::munmap(controls_, sizeof(FaultControls)); }

Environment FaultInjector::environment() const {
  const char* asan = std::getenv("ASAN_OPTIONS");
  return {{"LD_PRELOAD", paths.fault_shim},
          {kFaultControlsVariable, folder_.path("controls")},
          {"ASAN_OPTIONS", std::string(asan ? asan : "") + ":verify_asan_link_order=0"}};
}

void FaultInjector::set_wall_clock(const std::string& time) const {
  std::tm fields{};
  require(::strptime(time.c_str(), "%Y-%m-%dT%H:%M:%SZ", &fields) != nullptr, "not a time: " + time);
  controls_->wall_clock_lead_seconds =
      ::timegm(&fields) - std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

}  // namespace safegate::test
