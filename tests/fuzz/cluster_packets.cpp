#include <cstdint>

#include "base/check.h"
#include "cluster/log/frames.h"
#include "cluster/packet_codec.h"
#include "cluster/peers/peer_protocol.h"
#include "cluster/replica/records.h"

// Each input is given the checksum that it needs. Whatever can be read must be readable once it is written again.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace safegate;
  using namespace cluster;
  std::string bytes(reinterpret_cast<const char*>(data), size);
  bytes += store::bytes_of(packet_checksum(bytes));

  if (const auto frame = decode<Frame>(bytes)) SAFEGATE_CHECK(decode<Frame>(encode(*frame)));
  if (const auto query = decode_peer_query(bytes)) SAFEGATE_CHECK(decode_peer_query(encode_peer_query(*query)));
  if (const auto said = decode_peer_reply(bytes)) SAFEGATE_CHECK(decode_peer_reply(encode_peer_reply(*said)));

  const Clock clock;
  PacketCodec codec(clock, {});
  const std::string packet = codec.seal(bytes);
  if (const auto record = *unpack_record(codec, packet))
    SAFEGATE_CHECK(*unpack_record(codec, pack_record(codec, *record)));
  if (const auto batch = *unpack_batch(codec, packet)) SAFEGATE_CHECK(*unpack_batch(codec, pack_batch(codec, *batch)));
  return 0;
}
