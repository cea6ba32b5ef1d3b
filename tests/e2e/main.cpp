#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>

#include "support/cluster_mode.h"
#include "support/paths.h"

int main(int argc, char** argv) {
  // ctest sets these variables, so that one build of the tests can run the gateway of another build.
  const auto variable_or = [](const char* name, const char* fallback) -> const char* {
    const char* value = std::getenv(name);
    return value != nullptr ? value : fallback;
  };
  safegate::test::paths = {.gateway = variable_or("E2E_GATEWAY", GATEWAY_PATH),
                           .fault_shim = variable_or("E2E_FAULT_SHIM", SHIM_PATH),
                           .source = SOURCE_PATH};
  std::signal(SIGPIPE, SIG_IGN);
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  testing::InitGoogleMock(&argc, argv);
  safegate::test::prepare_cluster_mode();
  return RUN_ALL_TESTS();
}
