#include "cluster/work/unreadable.h"

#include "cluster/replica/records.h"
#include "cluster/wire_format.h"
#include "engine/router.h"

namespace safegate::cluster {

Message message_of_unreadable_bytes(const MessageId& id, std::string bytes, ClockReading now) {
  engine::Mutation mutation{.copy = std::make_unique<Copy>(Copy{.component = "broker"})};
  mutation.copy->content = std::make_shared<Content>(Content{.arrival = {.time = now.wall}, .body = std::move(bytes)});
  const config::Graph none;
  engine::Router(none, mutation, now)
      .fail_into_error_queue(*mutation.copy, Cause::corrupt,
                             "The broker's message is damaged, or is not a gateway's. The body has its bytes.");
  return message_of(mutation, id);
}

Message message_of_unreadable_bytes(std::string bytes, ClockReading now) {
  const uint64_t checksum = packet_checksum(bytes);
  return message_of_unreadable_bytes({checksum, MessageId::kExternalStore, (checksum >> 17) + 1}, std::move(bytes),
                                     now);
}

}  // namespace safegate::cluster
