#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace safegate::app {

// The tightest CPU quota of this process's control groups and their parents, rounded up to whole cores. Nothing if
// there is none. `root` is the folder that has /proc and /sys in it.
std::optional<uint32_t> quota_cores(const std::string& root = "");

// What affinity and quota allow; at least one.
uint32_t usable_cores();

}  // namespace safegate::app
