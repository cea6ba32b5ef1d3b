#include "webhooks/stored_form.h"

#include <concepts>
#include <tuple>

#include "store/codec.h"

namespace safegate::webhooks {
namespace {

template <typename Given, typename Value>
concept Is = std::same_as<std::remove_const_t<Given>, Value>;

// Each structure is its fields in this order, after their length. So a later version can add fields at the end, and
// they keep their defaults where they are missing.
auto fields_of(Is<RetiredSecret> auto& each) { return std::tie(each.secret, each.expires); }

auto fields_of(Is<Endpoint> auto& each) {
  return std::tie(each.id, each.uid, each.url, each.origin, each.description, each.event_types, each.channels,
                  each.metadata, each.headers, each.rate, each.has_had_rate, each.secret, each.retired_secrets,
                  each.created, each.updated, each.disabled, each.disabled_reason, each.failing_since, each.failed_at,
                  each.creation_key, each.rotation_key);
}

auto fields_of(Is<Revocation> auto& each) {
  return std::tie(each.issued_from, each.issued_until, each.session, each.effective);
}

auto fields_of(Is<Application> auto& each) {
  return std::tie(each.id, each.uid, each.name, each.metadata, each.rate, each.created, each.updated, each.creation_key,
                  each.portal_key, each.revocations, each.endpoints);
}

auto fields_of(Is<EventDefinition> auto& each) {
  return std::tie(each.name, each.description, each.group, each.schemas, each.feature_flags, each.archived,
                  each.deprecated, each.created, each.updated, each.creation_key);
}

auto fields_of(Is<Task> auto& each) {
  return std::tie(each.id, each.input, each.application, each.endpoint, each.user, each.kind, each.is_running,
                  each.failure, each.from, each.until, each.messages_sent, each.created, each.updated,
                  each.creation_key);
}

struct FieldWriter {
  void write(uint64_t number) { out.number(number); }
  void write(bool flag) { out.number(flag); }
  void write(Task::Kind kind) { out.number(kind); }
  void write(WallTime time) { out.number(store::micros_of(time)); }
  void write(const std::string& text) { out.text(text); }
  void write(const Labels& labels) {
    out.number(labels.size());
    for (const auto& [name, value] : labels) {
      out.text(name);
      out.text(value);
    }
  }
  template <typename Item>
  void write(const std::vector<Item>& items) {
    out.number(items.size());
    for (const Item& item : items) write(item);
  }
  template <typename Structure>
  void write(const Structure& structure) {
    std::string bytes;
    FieldWriter inner{store::Encoder(bytes)};
    std::apply([&](const auto&... field) { (inner.write(field), ...); }, fields_of(structure));
    out.text(inner.out.flush());
  }

  store::Encoder out;
};

struct FieldReader {
  bool ok() const { return in.ok() && are_parts_ok; }
  void read(uint64_t& number) { number = in.number(); }
  void read(bool& flag) { flag = in.number<bool>(); }
  void read(Task::Kind& kind) { kind = in.choice<Task::Kind>(static_cast<size_t>(Task::Kind::cancel) + 1); }
  void read(WallTime& time) { time = WallTime(Duration(in.number<int64_t>())); }
  void read(std::string& text) { text = in.text(); }
  void read(Labels& labels) {
    for (size_t left = in.count(); left > 0; --left) {
      std::string& value = labels[std::string(in.text())];
      value = in.text();
    }
  }
  template <typename Item>
  void read(std::vector<Item>& items) {
    items.resize(in.count());
    for (Item& item : items) read(item);
  }
  template <typename Structure>
  void read(Structure& structure) {
    FieldReader inner{store::Decoder(in.text())};
    std::apply([&](auto&... field) { ((inner.in.at_end() ? void() : inner.read(field)), ...); }, fields_of(structure));
    are_parts_ok &= inner.ok();
  }

  store::Decoder in;
  bool are_parts_ok = true;
};

}  // namespace

template <typename Value>
std::string encode_document(const Value& value) {
  std::string bytes;
  FieldWriter writer{store::Encoder(bytes)};
  writer.write(value);
  return writer.out.flush();
}

template <typename Value>
std::optional<Value> decode_document(std::string_view bytes) {
  Value value;
  FieldReader reader{store::Decoder(bytes)};
  reader.read(value);
  return reader.ok() ? std::optional(std::move(value)) : std::nullopt;
}

template std::string encode_document(const Application&);
template std::string encode_document(const EventDefinition&);
template std::string encode_document(const Task&);
template std::optional<Application> decode_document(std::string_view);
template std::optional<EventDefinition> decode_document(std::string_view);
template std::optional<Task> decode_document(std::string_view);

}  // namespace safegate::webhooks
