#include "base/random.h"

#include <openssl/rand.h>

#include "base/check.h"

namespace safegate {

uint64_t random_number() {
  uint64_t number = 0;
  SAFEGATE_CHECK(RAND_bytes(reinterpret_cast<unsigned char*>(&number), sizeof number) == 1);
  return number;
}

}  // namespace safegate
