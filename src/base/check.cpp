#include "base/check.h"

#include <cstdio>
#include <cstdlib>

namespace safegate {

void check_failed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "safegate: internal check failed at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace safegate
