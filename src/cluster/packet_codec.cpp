#include "cluster/packet_codec.h"

#include "store/journal/cipher.h"

namespace safegate::cluster {
namespace {

// This tells a gateway's packet from whatever else someone has put in a queue.
constexpr std::string_view kPacketMagic = "SGC2";
constexpr Duration kLargestDrift = 20ms;

}  // namespace

// Two readings of the clocks never differ by quite the same, and that would swap ranks that are a microsecond apart.
ClockReading PacketCodec::steady_reading() {
  const ClockReading now = clock_.read();
  if (abs((now.instant - reading_.instant) - (now.wall - reading_.wall)) > kLargestDrift) reading_ = now;
  return reading_;
}

std::string PacketCodec::seal(std::string_view packet) const {
  return store::seal_value(keys_, packet, kPacketMagic).append(kPacketMagic);
}

Result<std::string> PacketCodec::unseal(std::string_view bytes) const {
  if (!bytes.ends_with(kPacketMagic)) return std::string();
  bytes.remove_suffix(kPacketMagic.size());
  if (const auto id = store::from_bytes<uint32_t>(bytes); id != 0 && keys_.find(id) == nullptr) return Error{kLacksKey};
  return store::unseal_value(keys_, bytes, kPacketMagic).value_or("");
}

}  // namespace safegate::cluster
