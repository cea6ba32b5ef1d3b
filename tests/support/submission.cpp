#include "support/submission.h"

#include <cstdint>
#include <cstring>

namespace safegate::test {

Request Submission::request() const {
  Request request{.method = method, .path = "/http-safe/in", .body = body};
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) request.headers.emplace_back(name, value);
  };
  add("X-SAFE-Target-URI", target);
  add("X-SAFE-Accept-Regex", accept);
  if (retries != 0) {
    add("X-SAFE-Max-Retries", std::to_string(retries));
    add("X-SAFE-Retry-Interval", interval);
  }
  add("X-SAFE-Callback-URI", callback);
  request.headers.insert(request.headers.end(), headers.begin(), headers.end());
  return request;
}

std::string random_bytes(size_t size, unsigned seed) {
  std::string bytes(size + sizeof(uint64_t), '\0');
  uint64_t state = seed;
  for (size_t at = 0; at < size; at += sizeof state) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    std::memcpy(bytes.data() + at, &state, sizeof state);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace safegate::test
