#pragma once

#include <cstdint>

namespace safegate {

// Unpredictable, from OpenSSL: fit for tokens and seeds.
uint64_t random_number();

}  // namespace safegate
