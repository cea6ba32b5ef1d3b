#pragma once

#include <cstdint>
#include <functional>

namespace safegate::store {

// Is told often how far some long work has come. `done` may end a little short of `total`.
using ProgressReport = std::function<void(uint64_t done, uint64_t total)>;

}  // namespace safegate::store
