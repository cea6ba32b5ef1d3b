#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "support/paths.h"

int main(int argc, char** argv) {
  safegate::test::paths = {.gateway = GATEWAY_PATH, .fault_shim = SHIM_PATH, .source = SOURCE_PATH};
  std::signal(SIGPIPE, SIG_IGN);
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
