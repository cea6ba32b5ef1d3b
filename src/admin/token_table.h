#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "admin/settings.h"
#include "base/digest.h"
#include "base/result.h"

namespace safegate::admin {

// Returns the setting admin.token, or else the contents of admin.token in the data folder, which is made if it is
// missing or empty.
Result<std::string> superuser_token(const Settings& settings, const std::string& data_folder);

// Maps the bearer tokens of /api to users. Only digests are kept, so a comparison does not reveal a token's length
// either. The admin server owns it, and replaces it at a reload. It never changes, so any thread may call.
class TokenTable {
 public:
  static Result<TokenTable> load(const Settings& settings, const std::string& data_folder);

  // Returns the user whose token is in an Authorization header's value, or null. It compares in constant time.
  std::shared_ptr<const User> user_of(std::string_view authorization) const;
  // The secret of cursor.h comes from the superuser's token, so it is the same after a restart and on every node.
  const safegate::Digest& cursor_secret() const { return cursor_secret_; }

 private:
  using Digest = std::array<unsigned char, 32>;
  static Digest digest_of(std::string_view text);

  std::vector<std::pair<Digest, std::shared_ptr<const User>>> users_;
  safegate::Digest cursor_secret_{};
};

}  // namespace safegate::admin
