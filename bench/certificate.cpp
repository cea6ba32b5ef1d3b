#include "bench/certificate.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

#include "net/tls.h"

namespace safegate::bench {
namespace {

template <typename T, typename Free>
std::unique_ptr<T, Free> owned(T* object, Free free) {
  return {object, free};
}

bool sign_for_loopback(X509* certificate, EVP_PKEY* key) {
  constexpr long kDay = 86'400;
  const auto* common_name = reinterpret_cast<const unsigned char*>("localhost");
  const auto names = owned(X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "DNS:localhost,IP:127.0.0.1"),
                           X509_EXTENSION_free);
  X509_NAME* subject = X509_get_subject_name(certificate);
  return names && X509_set_version(certificate, X509_VERSION_3) &&
         ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay) &&
         X509_gmtime_adj(X509_getm_notAfter(certificate), 30 * kDay) &&
         X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, common_name, -1, -1, 0) &&
         X509_set_issuer_name(certificate, subject) && X509_set_pubkey(certificate, key) &&
         X509_add_ext(certificate, names.get(), -1) && X509_sign(certificate, key, EVP_sha256()) > 0;
}

std::string text_in(BIO* memory) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(memory, &data);
  return {data, static_cast<size_t>(size)};
}

}  // namespace

Result<Certificate> Certificate::make() {
  const auto pair = owned(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const auto certificate = owned(X509_new(), X509_free);
  const auto cert_pem = owned(BIO_new(BIO_s_mem()), BIO_free), key_pem = owned(BIO_new(BIO_s_mem()), BIO_free);
  if (!pair || !certificate || !cert_pem || !key_pem || !sign_for_loopback(certificate.get(), pair.get()) ||
      !PEM_write_bio_X509(cert_pem.get(), certificate.get()) ||
      !PEM_write_bio_PrivateKey(key_pem.get(), pair.get(), nullptr, nullptr, 0, nullptr, nullptr)) {
    return Error{"cannot make a certificate: " + net::take_tls_error()};
  }
  return Certificate{text_in(cert_pem.get()), text_in(key_pem.get())};
}

}  // namespace safegate::bench
