#pragma once

#include <array>
#include <string>
#include <string_view>

#include "admin/settings.h"
#include "base/result.h"

namespace safegate::admin {

// The secret that /api asks for. Only its digest is kept, so a comparison tells nothing of its length either.
class Token {
 public:
  // From the setting, or else from admin.token in the data folder, which is made if it is missing or empty.
  static Result<Token> load(const Settings& settings, const std::string& data_folder);

  // Judges the value of an Authorization header, in constant time.
  bool admits(std::string_view authorization) const;

 private:
  using Digest = std::array<unsigned char, 32>;
  static Digest digest_of(std::string_view text);

  Digest digest_{};
};

}  // namespace safegate::admin
