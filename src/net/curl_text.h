#pragma once

#include <string>

namespace safegate::net {

// A CURLOPT_WRITEFUNCTION whose CURLOPT_WRITEDATA is a std::string.
inline size_t append_to_string(char* bytes, size_t /*one*/, size_t count, void* text) {
  static_cast<std::string*>(text)->append(bytes, count);
  return count;
}

}  // namespace safegate::net
