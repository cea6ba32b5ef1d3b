#include "admin/token_table.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <cerrno>

#include "base/descriptor.h"
#include "base/durable_file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

namespace safegate::admin {
namespace {

constexpr size_t kLongestToken = 4096;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Returns empty text if there is no file.
Result<std::string> read_token_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) return std::string();
  char buffer[kLongestToken + 1];
  const ssize_t size = file ? ::read(file.get(), buffer, sizeof buffer) : -1;
  if (size < 0) return file_error("read", path);
  std::string_view text(buffer, size);
  if (text.size() > kLongestToken) return Error{fmt::format("{} has more than {} bytes", path, kLongestToken)};
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = trim(text);
  if (text.find('\n') != text.npos) return Error{fmt::format("{} must hold the token alone, on one line", path)};
  return std::string(text);
}

Result<std::string> make_token_file(const std::string& path) {
  std::string token;
  for (int i = 0; i < 4; ++i) token += fmt::format("{:016x}", random_number());
  if (const Status written = write_durably(path, token + '\n'); !written) return written.error();
  log::info("made the token for the admin API: {}", path);
  return token;
}

}  // namespace

Result<std::string> superuser_token(const Settings& settings, const std::string& data_folder) {
  const std::string path = data_folder + "/admin.token";
  Result<std::string> text = settings.token ? std::string(trim(*settings.token)) : read_token_file(path);
  if (text && text->empty()) text = settings.token ? Error{"admin.token is empty"} : make_token_file(path);
  return text;
}

Result<TokenTable> TokenTable::load(const Settings& settings, const std::string& data_folder) {
  const Result<std::string> text = superuser_token(settings, data_folder);
  if (!text) return text.error();
  TokenTable tokens;
  tokens.cursor_secret_ = sha256_of_list({"cursor", *text});
  tokens.users_.emplace_back(digest_of(*text), std::make_shared<User>(User{std::string(kSuperuserName), true}));
  for (const Account& account : settings.accounts) {
    if (account.token == *text) return Error{fmt::format("the user {} has the superuser's token", account.user.name)};
    tokens.users_.emplace_back(digest_of(account.token), std::make_shared<User>(account.user));
  }
  return tokens;
}

std::shared_ptr<const User> TokenTable::user_of(std::string_view authorization) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!starts_with_ignoring_case(authorization, kScheme)) return nullptr;
  const Digest offered = digest_of(trim(authorization.substr(kScheme.size())));
  std::shared_ptr<const User> found;
  for (const auto& [digest, user] : users_) {
    if (CRYPTO_memcmp(offered.data(), digest.data(), digest.size()) == 0) found = user;
  }
  return found;
}

TokenTable::Digest TokenTable::digest_of(std::string_view text) {
  Digest digest;
  SAFEGATE_CHECK(SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data()));
  return digest;
}

}  // namespace safegate::admin
