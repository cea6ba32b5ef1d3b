#include "cluster/wire_format.h"

#include <xxhash.h>

#include <algorithm>

#include "store/records.h"

namespace safegate::cluster {
namespace {

constexpr size_t kChecksumSize = 8, kCopyStates = static_cast<size_t>(CopyState::deleted) + 1;
// The form's number seeds the checksum, so a packet of a form that cannot be read counts as damaged.
constexpr uint64_t kPacketForm = 1;

uint64_t lead_of(ClockReading now) { return store::micros_of(now.instant) - store::micros_of(now.wall); }

std::string_view without_checksum(std::string_view bytes) {
  return bytes.substr(0, bytes.size() - std::min(bytes.size(), kChecksumSize));
}

}  // namespace

uint64_t packet_checksum(std::string_view bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), kPacketForm);
}

WireEncoder::WireEncoder(ClockReading now) { out_.fixed(lead_of(now)); }

std::string WireEncoder::finish() {
  out_.fixed(packet_checksum(out_.flush()));
  out_.flush();
  return std::move(bytes_);
}

void WireEncoder::put_state(const Copy& copy) {
  std::string head;
  store::encode_state(copy, copy.id.run, head);
  (*this)(head, copy.id, copy.state, copy.damaged);
}

void WireEncoder::put(const Content& content) {
  std::string head;
  store::encode_content(content, 0, head);
  (*this)(head, content.body);
}

void WireEncoder::put(const std::shared_ptr<const Content>& content) {
  put(content != nullptr);
  if (content) put(*content);
}

void WireEncoder::put(const Copy& copy) {
  put_state(copy);
  put(copy.content);
}

// Contents are numbered from 1 as they first appear, and each follows its first number.
void WireEncoder::put(const Message& message) {
  std::map<const Content*, size_t> numbers{{nullptr, 0}};
  put(message.copies.size());
  for (const Copy& copy : message.copies) {
    put_state(copy);
    const auto [number, is_new] = numbers.try_emplace(copy.content.get(), numbers.size());
    (*this)(copy.has_new_rank, number->second);
    if (is_new) put(*copy.content);
  }
}

bool is_whole(const Message& message) {
  return !message.copies.empty() &&
         std::ranges::all_of(message.copies, [](const Copy& copy) { return copy.content != nullptr; });
}

WireDecoder::WireDecoder(std::string_view bytes, ClockReading now)
    : in_(without_checksum(bytes)),
      is_whole_(packet_checksum(without_checksum(bytes)) ==
                store::from_bytes<uint64_t>(bytes.substr(without_checksum(bytes).size()))),
      shift_(lead_of(now) - in_.fixed()) {}

Instant WireDecoder::moved(Instant time) const {
  return time == kNever ? kNever : Instant(Duration(static_cast<int64_t>(store::micros_of(time) + shift_)));
}

void WireDecoder::get_state(Copy& copy) {
  is_whole_ &= store::decode_state(in_.text(), copy);
  for (Instant* time : {&copy.due, &copy.rank, &copy.expires, &copy.awaited_until}) *time = moved(*time);
  get(copy.id);
  choice(copy.state, kCopyStates);
  get(copy.damaged);
}

std::shared_ptr<const Content> WireDecoder::get_content() {
  auto content = std::make_shared<Content>();
  uint64_t run = 0;
  store::BodyCheck body;
  is_whole_ &= store::decode_content(in_.text(), *content, run, body);
  content->body = in_.text();
  return content;
}

void WireDecoder::get(std::shared_ptr<const Content>& content) {
  if (in_.number<bool>()) content = get_content();
}

void WireDecoder::get(Copy& copy) {
  get_state(copy);
  get(copy.content);
}

void WireDecoder::get(Message& message) {
  std::vector<std::shared_ptr<const Content>> contents{nullptr};
  for (size_t left = in_.count(); left > 0 && ok(); --left) {
    Copy& copy = message.copies.emplace_back();
    get_state(copy);
    get(copy.has_new_rank);
    const auto number = in_.choice<size_t>(contents.size() + 1);
    if (number == contents.size()) contents.push_back(get_content());
    copy.content = contents[number];
  }
  for (Copy& copy : message.copies) copy.handle.copy_group_size = message.copies.size();
}

}  // namespace safegate::cluster
