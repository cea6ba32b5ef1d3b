#include <cstring>

// The linker substitutes this for OpenSSL's RAND_bytes. Hash tables take their seed from it, and the order in which the
// scheduler walks its lanes must be the same in a replay.
extern "C" int __wrap_RAND_bytes(unsigned char* bytes, int size) {
  std::memset(bytes, 1, size);
  return 1;
}
