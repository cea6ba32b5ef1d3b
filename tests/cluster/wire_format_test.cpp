#include "cluster/wire_format.h"

#include <gtest/gtest.h>

#include "cluster/peers/peer_protocol.h"

namespace safegate::cluster {
namespace {

const WallTime kNoon(1000h);

Message fan_out() {
  Copy copy{.id = {7, MessageId::kExternalStore, 9}, .due = Instant(5h + 10s), .identity = {.version = 1}};
  copy.content = std::make_shared<Content>(Content{.method = "POST", .body = "body"});
  Message message{{copy, copy}};
  message.copies.back().identity.key = 1;
  return message;
}

TEST(Packing, MovesInstantsToTheReadersTimelineAndKeepsContentShared) {
  const std::string bytes = encode(fan_out(), {Instant(5h), kNoon});
  const std::optional<Message> read = decode<Message>(bytes, {Instant(2000h), kNoon + 4s});
  ASSERT_TRUE(read && read->copies.size() == 2);
  const Copy& copy = read->copies.back();
  EXPECT_EQ(copy.due, Instant(2000h + 6s));
  EXPECT_EQ(copy.expires, kNever);
  EXPECT_EQ(copy.id, fan_out().root().id);
  EXPECT_EQ(copy.identity.key, 1U);
  EXPECT_EQ(copy.identity.content_key, 0U);
  EXPECT_EQ(copy.content->body, "body");
  EXPECT_EQ(copy.content, read->root().content);
}

TEST(Packing, RefusesAnyChangedByteAndAnyCut) {
  const std::string bytes = encode(fan_out());
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] ^= 1;
    EXPECT_FALSE(decode<Message>(changed)) << at;
    EXPECT_FALSE(decode<Message>(bytes.substr(0, at))) << at;
  }
}

TEST(Packing, APeerGetsTheWholeFilterAndGivesItsExpiredErrors) {
  const PeerQuery query{.filter = engine::SearchFilter{.includes_sources = true}};
  EXPECT_TRUE(decode_peer_query(encode_peer_query(query)).value().filter.value().includes_sources);
  const PeerReply reply{.totals = {.errors_expired = 3}};
  EXPECT_EQ(decode_peer_reply(encode_peer_reply(reply)).value().totals.errors_expired, 3U);
}

}  // namespace
}  // namespace safegate::cluster
