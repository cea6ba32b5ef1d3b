#pragma once

namespace safegate::test {

// Where the build put things. The test program's main sets them.
struct Paths {
  const char* gateway = nullptr;
  const char* fault_shim = nullptr;
  const char* source = nullptr;
};
inline Paths paths;

}  // namespace safegate::test
