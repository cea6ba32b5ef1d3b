#include <cstdint>

#include "base/check.h"
#include "cluster/notice.h"
#include "cluster/packing.h"
#include "cluster/peers/testimony.h"

// Each input is given the checksum that it needs. Whatever can be read must be readable once it is written again.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace safegate;
  using namespace cluster;
  std::string bytes(reinterpret_cast<const char*>(data), size);
  bytes += store::bytes_of(packet_checksum(bytes));

  if (const auto parcel = unpack<Parcel>(bytes)) SAFEGATE_CHECK(unpack<Parcel>(pack(*parcel)));
  if (const auto notice = unpack<Notice>(bytes)) SAFEGATE_CHECK(unpack<Notice>(pack(*notice)));
  if (const auto question = unpack_question(bytes)) SAFEGATE_CHECK(unpack_question(pack_question(*question)));
  if (const auto said = unpack_testimony(bytes)) SAFEGATE_CHECK(unpack_testimony(pack_testimony(*said)));
  return 0;
}
