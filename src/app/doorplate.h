#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "net/address.h"

namespace safegate::app {

// A listener, as a client needs to know it.
struct Door {
  bool operator==(const Door&) const = default;

  net::Address address;
  // Of its TLS certificate, by key_pin(). Empty for plain HTTP.
  std::string pin;
};

struct Doors {
  bool operator==(const Doors&) const = default;

  Door ingress;
  Door admin;
};

// The SHA-256 of the public key of the first certificate in PEM text, in base64. Empty if there is none.
std::string key_pin(std::string_view pem);

// The file `listening` in the data folder, by which the command line finds a running gateway whatever its ports. It
// counts only while it is locked, so one that a crash has left misleads nobody.
class Doorplate {
 public:
  // Nothing unless a gateway is running on that folder.
  static std::optional<Doors> read(const std::string& data_folder);

  explicit Doorplate(const std::string& data_folder);
  ~Doorplate();

  // The gateway works without it, so a failure is only logged.
  void show(const Doors& doors);

 private:
  std::string path_;
  Descriptor file_;
  std::optional<Doors> shown_;
};

}  // namespace safegate::app
