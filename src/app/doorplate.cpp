#include "app/doorplate.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <sys/file.h>

#include <fstream>
#include <memory>

#include "base/base64.h"
#include "base/log.h"

namespace safegate::app {
namespace {

constexpr std::string_view kPlainDoor = "plain";

std::string doorplate_path(const std::string& data_folder) { return data_folder + "/listening"; }

std::string line_for(std::string_view name, const Door& door) {
  return fmt::format("{} {} {}\n", name, door.address.text(), door.pin.empty() ? kPlainDoor : door.pin);
}

std::optional<Door> read_door(std::istream& lines) {
  std::string name, address, pin;
  lines >> name >> address >> pin;
  const Result<net::Address> parsed = net::Address::parse(address);
  if (!lines || !parsed) return std::nullopt;
  return Door{*parsed, pin == kPlainDoor ? "" : pin};
}

}  // namespace

std::string key_pin(std::string_view pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                       BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      text ? PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr) : nullptr, X509_free);
  unsigned char* key = nullptr;
  const int size = certificate ? i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate.get()), &key) : 0;
  if (size <= 0) return {};
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(key, size, digest);
  OPENSSL_free(key);
  return encode_base64({reinterpret_cast<const char*>(digest), sizeof digest});
}

std::optional<Doors> Doorplate::read(const std::string& data_folder) {
  const Descriptor file(::open(doorplate_path(data_folder).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || flock(file.get(), LOCK_SH | LOCK_NB) == 0) return std::nullopt;
  std::ifstream lines(doorplate_path(data_folder));
  const std::optional<Door> ingress = read_door(lines), admin = read_door(lines);
  if (!ingress || !admin) return std::nullopt;
  return Doors{*ingress, *admin};
}

Doorplate::Doorplate(const std::string& data_folder) : path_(doorplate_path(data_folder)) {}

Doorplate::~Doorplate() { ::unlink(path_.c_str()); }

void Doorplate::show(const Doors& doors) {
  if (doors == shown_) return;
  const std::string draft = path_ + ".new", text = line_for("ingress", doors.ingress) + line_for("admin", doors.admin);
  ::unlink(draft.c_str());
  Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || flock(file.get(), LOCK_EX | LOCK_NB) != 0 ||
      ::write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      ::rename(draft.c_str(), path_.c_str()) != 0) {
    return log::warn("cannot write {}: {}; commands will need --config or --admin-listen", path_, errno_text(errno));
  }
  file_ = std::move(file);
  shown_ = doors;
}

}  // namespace safegate::app
