#pragma once

#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "message/message.h"
#include "store/codec.h"

// What nodes send one another, through the broker or directly. A structure lists its members once, for both ways, in a
// function `fields(io, value)` of this namespace. A later release adds members only at the very end of a whole packet.
// An encoder or decoder is a short-lived local of any thread.
//
// Each node has its own timeline, so a packet says how far its sender's is ahead of the wall clock, and instants are
// moved to the reader's. Waits are therefore as exact as the nodes' wall clocks agree.
namespace safegate::cluster {

template <typename T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

// Every packet ends with this checksum, in eight bytes.
uint64_t packet_checksum(std::string_view bytes);

class WireEncoder {
 public:
  explicit WireEncoder(ClockReading now);

  template <typename... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }
  template <typename Enum>
  void choice(Enum value, size_t /*choices*/) {
    put(value);
  }

  // Returns the packet, with its checksum.
  std::string finish();

 private:
  void put(const std::string& text) { out_.text(text); }
  void put(Duration duration) { out_.signed_number(duration.count()); }
  void put(WallTime time) { put(time.time_since_epoch()); }
  void put(Instant time) { put(time.time_since_epoch()); }
  void put(const MessageId& id) { (*this)(id.run, id.store, id.sequence); }
  void put(const Copy& copy);
  // Copies that share their content share it on the other side too, and a copy may have none.
  void put(const Message& message);
  void put_state(const Copy& copy);
  void put(const Content& content);
  void put(const std::shared_ptr<const Content>& content);
  template <typename... Kinds>
  void put(const std::variant<Kinds...>& value) {
    put(value.index());
    std::visit([this](const auto& each) { this->put(each); }, value);
  }
  template <typename First, typename Second>
  void put(const std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <typename T>
  void put(const T& value) {
    if constexpr (std::ranges::range<T>) {
      put(value.size());
      for (const auto& each : value) put(each);
    } else if constexpr (Scalar<T>) {
      out_.number(value);
    } else {
      fields(*this, const_cast<T&>(value));
    }
  }

  std::string bytes_;
  store::Encoder out_{bytes_};
};

// Reads a packet, and is safe on any bytes, which must outlive it. The caller checks ok() once at the end.
class WireDecoder {
 public:
  WireDecoder(std::string_view bytes, ClockReading now);

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }
  template <typename Enum>
  void choice(Enum& value, size_t choices) {
    value = in_.choice<Enum>(choices);
  }

  bool ok() const { return is_whole_ && in_.ok(); }

 private:
  void get(std::string& text) { text = in_.text(); }
  void get(Duration& duration) { duration = Duration(in_.signed_number()); }
  void get(WallTime& time) { time = WallTime(Duration(in_.signed_number())); }
  void get(Instant& time) { time = moved(Instant(Duration(in_.signed_number()))); }
  void get(MessageId& id) { (*this)(id.run, id.store, id.sequence); }
  void get(Copy& copy);
  void get(Message& message);
  void get_state(Copy& copy);
  std::shared_ptr<const Content> get_content();
  void get(std::shared_ptr<const Content>& content);
  template <typename... Kinds>
  void get(std::variant<Kinds...>& value) {
    const auto index = in_.choice<size_t>(sizeof...(Kinds));
    size_t each = 0;
    ((each++ == index ? get(value.template emplace<Kinds>()) : void()), ...);
  }
  template <typename First, typename Second>
  void get(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <typename T>
  void get(std::optional<T>& value) {
    if (in_.number<bool>()) get(value.emplace());
  }
  template <typename T>
  void get(std::vector<T>& values) {
    for (size_t left = in_.count(); left > 0 && ok(); --left) get(values.emplace_back());
  }
  template <typename Map>
  requires std::is_same_v<typename Map::key_type, std::string>
  void get(Map& values) {
    for (size_t left = in_.count(); left > 0 && ok(); --left) get(values[std::string(in_.text())]);
  }
  template <typename T>
  void get(T& value) {
    if constexpr (Scalar<T>) {
      value = in_.number<T>();
    } else {
      fields(*this, value);
    }
  }
  Instant moved(Instant time) const;

  store::Decoder in_;
  bool is_whole_;
  // The offset between the two timelines. It is unsigned so that any value from outside wraps around.
  uint64_t shift_;
};

template <typename Enum>
constexpr size_t up_to(Enum last) {
  return static_cast<size_t>(last) + 1;
}

// Whether the message has copies, each with its content.
bool is_whole(const Message& message);

template <typename T>
std::string encode(const T& value, ClockReading now = Clock().read()) {
  WireEncoder encoder(now);
  encoder(value);
  return encoder.finish();
}

template <typename T>
std::optional<T> decode(std::string_view bytes, ClockReading now = Clock().read()) {
  WireDecoder decoder(bytes, now);
  std::optional<T> value(std::in_place);
  decoder(*value);
  if (!decoder.ok()) value.reset();
  return value;
}

}  // namespace safegate::cluster
