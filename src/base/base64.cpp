#include "base/base64.h"

#include <openssl/evp.h>

#include <memory>

#include "base/check.h"

namespace safegate {

std::string encode_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> decode_base64(std::string_view text) {
  const std::unique_ptr<EVP_ENCODE_CTX, void (*)(EVP_ENCODE_CTX*)> decoder(EVP_ENCODE_CTX_new(), EVP_ENCODE_CTX_free);
  SAFEGATE_CHECK(decoder);
  std::string bytes(text.size() + 4, '\0');
  auto* out = reinterpret_cast<unsigned char*>(bytes.data());
  int size = 0;
  int last = 0;
  EVP_DecodeInit(decoder.get());
  // OpenSSL takes a dash for the end of the data, which would cut URL-safe base64 short.
  if (text.find('-') != text.npos ||
      EVP_DecodeUpdate(decoder.get(), out, &size, reinterpret_cast<const unsigned char*>(text.data()),
                       static_cast<int>(text.size())) < 0 ||
      EVP_DecodeFinal(decoder.get(), out + size, &last) < 0) {
    return std::nullopt;
  }
  bytes.resize(size + last);
  return bytes;
}

}  // namespace safegate
