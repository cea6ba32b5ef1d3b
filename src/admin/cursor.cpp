#include "admin/cursor.h"

#include <openssl/err.h>
#include <openssl/evp.h>

#include <algorithm>
#include <memory>

#include "base/base64.h"
#include "base/check.h"

namespace safegate::admin {
namespace {

// The key wrap of RFC 5649 is authenticated, needs no nonce, and adds less than this many bytes.
constexpr size_t kKeyWrapOverhead = 16;

std::optional<std::string> key_wrap(std::string_view bytes, const Digest& secret, bool encrypts) {
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  SAFEGATE_CHECK(context &&
                 EVP_CipherInit_ex(context.get(), EVP_aes_256_wrap_pad(), nullptr,
                                   reinterpret_cast<const unsigned char*>(secret.data()), nullptr, encrypts));
  std::string result(bytes.size() + kKeyWrapOverhead, '\0');
  int size = 0;
  const int status =
      EVP_CipherUpdate(context.get(), reinterpret_cast<unsigned char*>(result.data()), &size,
                       reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  ERR_clear_error();
  return status == 1 && size > 0 ? std::optional(result.substr(0, size)) : std::nullopt;
}

}  // namespace

// A cursor is in the base64 alphabet for URLs, so that it needs no escaping.
std::string cursor_after(std::string_view list_key, const Digest& secret) {
  const std::optional<std::string> wrapped = key_wrap(list_key, secret, true);
  SAFEGATE_CHECK(wrapped);
  std::string cursor = encode_base64(*wrapped);
  std::ranges::replace(cursor, '+', '-');
  std::ranges::replace(cursor, '/', '_');
  std::erase(cursor, '=');
  return cursor;
}

std::optional<std::string> key_in_cursor(std::string_view cursor, const Digest& secret) {
  std::string text(cursor);
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.append((4 - text.size() % 4) % 4, '=');
  const std::optional<std::string> wrapped = decode_base64(text);
  return wrapped ? key_wrap(*wrapped, secret, false) : std::nullopt;
}

}  // namespace safegate::admin
