#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "cluster/wire_format.h"
#include "store/keyring.h"

namespace safegate::cluster {

// Turns values into the bytes that the broker keeps, sealed with storage.key, and back. Each loop has one, which only
// its thread may call.
class PacketCodec {
 public:
  static constexpr const char* kLacksKey = "Another node seals messages with a storage.key that this node lacks.";

  // The clock must outlive it.
  PacketCodec(const Clock& clock, store::Keyring keys) : clock_(clock), keys_(std::move(keys)) {}

  template <typename T>
  std::string pack(const T& value) {
    return seal(encode(value, steady_reading()));
  }

  // Returns nothing for bytes that no node can read, and fails for those that only this node cannot.
  template <typename T>
  Result<std::optional<T>> unpack(std::string_view bytes) {
    const Result<std::string> packet = unseal(bytes);
    if (!packet) return packet.error();
    return decode<T>(*packet, steady_reading());
  }

  std::string seal(std::string_view packet) const;
  uint32_t key_id() const { return keys_.current_id(); }

 private:
  ClockReading steady_reading();
  Result<std::string> unseal(std::string_view bytes) const;

  const Clock& clock_;
  const store::Keyring keys_;
  ClockReading reading_;
};

}  // namespace safegate::cluster
