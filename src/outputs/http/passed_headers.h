#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/table.h"
#include "message/copy.h"

namespace safegate::outputs {

// An http output's `pass_headers`: which of a message's headers go on with it. The output's settings own it. It never
// changes, so any thread may call.
class PassedHeaders {
 public:
  // An output that signs passes on no signature that it received.
  static PassedHeaders read(const config::Value& value, bool output_signs);

  // Adds the message's matching headers to a header block, but for those whose names the block has already.
  Status append_to(std::string& block, const Copy& copy) const;

 private:
  bool passes(std::string_view name) const;

  std::vector<std::string> globs_;  // In lower case.
  bool output_signs_ = false;
};

}  // namespace safegate::outputs
