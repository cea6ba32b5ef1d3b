#include "store/records.h"

#include <xxhash.h>
// This header picks the widest vector instructions that the processor has, which hash a body several times as fast.
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

#include <algorithm>

#include "store/codec.h"

namespace safegate::store {
namespace {

constexpr size_t kBackoffs = 2, kStages = 3, kEventTypes = static_cast<size_t>(EventType::deleted) + 1;

// Retries repeat an event's text, so it is written only when it differs from the event before.
constexpr unsigned kSucceeded = 1, kNewComponent = 2, kNewDetail = 4;
constexpr unsigned kNewAnswer = 1, kByUser = 2, kHasTarget = 4, kNewTarget = 8;
constexpr unsigned kIsResend = 1, kHasOwner = 2, kHasListings = 4, kHasPropertyChanges = 8, kSharesContent = 16,
                   kHasOwnStore = 32, kIsAwaited = 64;

Cause decode_cause(Decoder& in) { return in.choice<Cause>(cause_names().size()); }
Duration decode_duration(Decoder& in) { return Duration(in.number<int64_t>()); }

void encode_unless_never(Instant time, Encoder& out) { out.number(time == kNever ? 0 : micros_of(time)); }

Instant decode_or_never(Decoder& in) {
  const Duration time = decode_duration(in);
  return time == 0s ? kNever : Instant(time);
}

void encode_delivery(const DeliveryInstructions& delivery, Encoder& out) {
  out.text(delivery.target);
  out.text(delivery.origin);
  out.text(delivery.accept);
  out.text(delivery.reject);
  out.signed_number(delivery.retry.max);
  out.number(delivery.retry.interval.count());
  out.number(delivery.retry.backoff);
  out.number(delivery.retry.max_interval.count());
  out.number(delivery.timeout.count());
  out.text(delivery.callback);
  out.text(delivery.callback_origin);
  out.number(delivery.signing_keys.size());
  for (const std::string& key : delivery.signing_keys) out.text(key);
}

void decode_delivery(Decoder& in, DeliveryInstructions& delivery) {
  delivery.target = in.text();
  delivery.origin = in.text();
  delivery.accept = in.text();
  delivery.reject = in.text();
  delivery.retry.max = in.signed_number();
  delivery.retry.interval = decode_duration(in);
  delivery.retry.backoff = in.choice<Backoff>(kBackoffs);
  delivery.retry.max_interval = decode_duration(in);
  delivery.timeout = decode_duration(in);
  delivery.callback = in.text();
  delivery.callback_origin = in.text();
  for (size_t left = in.count(); left > 0 && in.ok(); --left) delivery.signing_keys.emplace_back(in.text());
}

void encode_events(const Copy& copy, Encoder& out) {
  out.number(copy.events.size());
  std::string_view component = copy.component;
  std::string_view detail;
  uint64_t time = 0;
  for (const Event& event : copy.events) {
    const unsigned flags = (event.succeeded ? kSucceeded : 0) | (event.component != component ? kNewComponent : 0) |
                           (event.detail != detail ? kNewDetail : 0);
    out.number(event.type);
    out.number(flags);
    out.signed_number(static_cast<int64_t>(micros_of(event.time) - time));
    out.number(event.attempt);
    out.number(event.status);
    out.number(event.cause);
    if ((flags & kNewComponent) != 0) out.text(component = event.component);
    if ((flags & kNewDetail) != 0) out.text(detail = event.detail);
    time = micros_of(event.time);
  }
}

void decode_events(Decoder& in, Copy& copy) {
  std::string_view component = copy.component;
  std::string_view detail;
  uint64_t time = 0;
  for (size_t left = in.count(); left > 0 && in.ok(); --left) {
    Event& event = copy.events.emplace_back();
    event.type = in.choice<EventType>(kEventTypes);
    const auto flags = in.number<unsigned>();
    event.succeeded = (flags & kSucceeded) != 0;
    time += in.signed_number();
    event.time = WallTime(Duration(static_cast<int64_t>(time)));
    event.attempt = in.number<uint32_t>();
    event.status = in.number<uint16_t>();
    event.cause = decode_cause(in);
    if ((flags & kNewComponent) != 0) component = in.text();
    if ((flags & kNewDetail) != 0) detail = in.text();
    event.component = component;
    event.detail = detail;
  }
}

void encode_identity(const Copy& copy, Encoder& out) {
  out.number(true);
  out.number(copy.id.sequence);
  out.number(copy.identity.key);
  out.number(micros_of(copy.identity.made));
  out.number(copy.identity.version);
  out.number(0);
  out.number(copy.identity.is_counted_elsewhere);
}

void decode_identity(Decoder& in, Copy& copy) {
  copy.id.store = MessageId::kExternalStore;
  copy.id.sequence = in.number();
  copy.identity.key = copy.identity.content_key = in.number();
  copy.identity.made = WallTime(decode_duration(in));
  copy.identity.version = in.number<uint32_t>();
  // The first release counted the copy's children here, and stored them apart from it. A time says that of a message.
  if (in.number() > 0 && copy.identity.made == WallTime()) copy.identity.made += 1us;
  copy.identity.is_counted_elsewhere = in.number<bool>();
}

void encode_property_changes(const Copy& copy, Encoder& out) {
  out.number(copy.property_changes.size());
  for (const PropertyChange& change : copy.property_changes) {
    out.text(change.component);
    out.number(micros_of(change.time));
    out.text(change.name);
    out.number(change.before.size());
    for (const std::string& value : change.before) out.text(value);
  }
}

void decode_property_changes(Decoder& in, Copy& copy) {
  for (size_t left = in.count(); left > 0 && in.ok(); --left) {
    PropertyChange change{std::string(in.text()), WallTime(decode_duration(in)), std::string(in.text()), {}};
    for (size_t values = in.count(); values > 0 && in.ok(); --values) change.before.emplace_back(in.text());
    copy.property_changes.push_back(std::move(change));
  }
}

unsigned identity_flags_of(const Copy& copy) {
  if (!copy.is_external()) return 0;
  return (copy.identity.content_key == copy.identity.key ? 0 : kSharesContent) |
         (copy.id.is_external() ? 0 : kHasOwnStore);
}

// These fields follow the external identity, where the records of the first release end. Most copies have none of them.
bool has_later_fields(const Copy& copy) {
  return copy.is_resend || !copy.owner.is_anonymous() || !copy.entry_properties.empty() || !copy.listings.empty() ||
         !copy.property_changes.empty() || copy.awaited_until != kNever || identity_flags_of(copy) != 0 ||
         std::ranges::any_of(copy.events, [](const Event& event) {
           return !event.answer.empty() || !event.user.empty() || !event.target.empty();
         });
}

void encode_later_fields(const Copy& copy, Encoder& out) {
  out.number((copy.is_resend ? kIsResend : 0) | (copy.owner.is_anonymous() ? 0 : kHasOwner) |
             (copy.listings.empty() ? 0 : kHasListings) | (copy.awaited_until == kNever ? 0 : kIsAwaited) |
             (copy.property_changes.empty() ? 0 : kHasPropertyChanges) | identity_flags_of(copy));
  if ((identity_flags_of(copy) & kSharesContent) != 0) out.number(copy.identity.content_key);
  if ((identity_flags_of(copy) & kHasOwnStore) != 0) out.number(copy.id.store);
  if (copy.awaited_until != kNever) encode_unless_never(copy.awaited_until, out);
  if (!copy.owner.is_anonymous()) {
    out.text(copy.owner.sender);
    out.text(copy.owner.flow);
    out.number(copy.flow_limits.concurrency);
    out.number(copy.flow_limits.spacing.count());
  }
  if (!copy.listings.empty()) out.number(copy.listings.size());
  for (const Listing& listing : copy.listings) {
    out.fixed(listing.list);
    out.number(micros_of(listing.time));
  }
  if (!copy.property_changes.empty()) encode_property_changes(copy, out);
  std::string_view answer, target;
  for (const Event& event : copy.events) {
    const unsigned of_target = event.target.empty() ? 0 : kHasTarget | (event.target != target ? kNewTarget : 0);
    out.number((event.answer != answer ? kNewAnswer : 0) | (event.user.empty() ? 0 : kByUser) | of_target);
    if (event.answer != answer) out.text(answer = event.answer);
    if ((of_target & kNewTarget) != 0) out.text(target = event.target);
    if (of_target != 0) out.number(event.took.count());
    if (event.user.empty()) continue;
    out.text(event.user);
    out.number(event.job);
  }
  for (const EntryProperty& each : copy.entry_properties) {
    out.text(each.component);
    out.text(each.property.name);
    out.text(each.property.value);
  }
}

void decode_later_fields(Decoder& in, Copy& copy) {
  const auto copy_flags = in.number<unsigned>();
  copy.is_resend = (copy_flags & kIsResend) != 0;
  if ((copy_flags & kSharesContent) != 0) copy.identity.content_key = in.number();
  if ((copy_flags & kHasOwnStore) != 0) copy.id.store = in.number<uint32_t>();
  if ((copy_flags & kIsAwaited) != 0) copy.awaited_until = decode_or_never(in);
  if ((copy_flags & kHasOwner) != 0) {
    copy.owner = {std::string(in.text()), std::string(in.text())};
    copy.flow_limits = {in.number<uint32_t>(), std::chrono::nanoseconds(in.number<int64_t>())};
  }
  for (size_t left = (copy_flags & kHasListings) != 0 ? in.count() : 0; left > 0 && in.ok(); --left) {
    copy.listings.push_back({in.fixed(), WallTime(decode_duration(in))});
  }
  if ((copy_flags & kHasPropertyChanges) != 0) decode_property_changes(in, copy);
  std::string_view answer, target;
  for (Event& event : copy.events) {
    const auto flags = in.number<unsigned>();
    if ((flags & kNewAnswer) != 0) answer = in.text();
    event.answer = answer;
    if ((flags & kNewTarget) != 0) target = in.text();
    if ((flags & kHasTarget) != 0) {
      event.target = target;
      event.took = decode_duration(in);
    }
    if ((flags & kByUser) == 0) continue;
    event.user = in.text();
    event.job = in.number();
  }
  while (in.ok() && !in.at_end()) {
    copy.entry_properties.push_back({std::string(in.text()), {std::string(in.text()), std::string(in.text()), true}});
  }
}

}  // namespace

BodyCheck check_of(std::string_view body) { return {body.size(), XXH3_64bits(body.data(), body.size())}; }

void encode_content(const Content& content, uint64_t run, std::string& out) {
  Encoder head(out);
  const BodyCheck body = check_of(content.body);
  head.fixed(run);
  head.number(body.size);
  head.fixed(body.checksum);
  head.text(content.arrival.input);
  head.number(micros_of(content.arrival.time));
  head.number(content.arrival.hops ? uint64_t{*content.arrival.hops} + 1 : 0);
  head.text(content.method);
  head.text(content.path);
  head.text(content.headers);
  head.number(content.delivery.has_value());
  if (content.delivery) encode_delivery(*content.delivery, head);
  if (content.arrival.trace_headers) head.text(*content.arrival.trace_headers);
}

bool decode_content(std::string_view head, Content& content, uint64_t& run, BodyCheck& body) {
  Decoder in(head);
  run = in.fixed();
  body.size = in.number();
  body.checksum = in.fixed();
  content.arrival.input = in.text();
  content.arrival.time = WallTime(decode_duration(in));
  if (const uint64_t hops = in.number(); hops > 0) content.arrival.hops = static_cast<uint32_t>(hops - 1);
  content.method = in.text();
  content.path = in.text();
  content.headers = in.text();
  if (in.number<bool>()) decode_delivery(in, content.delivery.emplace());
  if (!in.at_end()) content.arrival.trace_headers = in.text();
  return in.ok();
}

void encode_state(const Copy& copy, uint64_t run, std::string& out) {
  Encoder head(out);
  head.fixed(run);
  head.text(copy.suffix);
  head.number(copy.stage);
  head.text(copy.component);
  head.text(copy.destination);
  head.number(copy.attempts);
  head.number(micros_of(copy.due));
  encode_unless_never(copy.rank, head);
  encode_unless_never(copy.expires, head);
  head.text(copy.order_key);
  head.number(copy.cause);
  head.number(micros_of(copy.error_time));
  head.number(copy.properties.size());
  for (const Property& property : copy.properties) {
    head.text(property.name);
    head.text(property.value);
    head.number(property.from_outcome);
  }
  encode_events(copy, head);
  head.number(copy.visits.size());
  for (const VisitCount& visit : copy.visits) {
    head.text(visit.component);
    head.number(visit.count);
  }
  head.number(copy.marks.size());
  for (const FailureMark& mark : copy.marks) {
    head.text(mark.output);
    head.number(mark.cause);
    head.number(micros_of(mark.time));
    head.number(mark.archived);
  }
  if (copy.is_external()) encode_identity(copy, head);
  if (!has_later_fields(copy)) return;
  if (!copy.is_external()) head.number(false);
  encode_later_fields(copy, head);
}

bool decode_state(std::string_view head, Copy& copy) {
  Decoder in(head);
  copy.id.run = in.fixed();
  copy.suffix = in.text();
  copy.stage = in.choice<Stage>(kStages);
  copy.component = in.text();
  copy.destination = in.text();
  copy.attempts = in.number<uint32_t>();
  copy.due = Instant(decode_duration(in));
  copy.rank = decode_or_never(in);
  copy.expires = decode_or_never(in);
  copy.order_key = in.text();
  copy.cause = decode_cause(in);
  copy.error_time = WallTime(decode_duration(in));
  // The items of a braced list are evaluated in order.
  for (size_t left = in.count(); left > 0 && in.ok(); --left) {
    copy.properties.push_back({std::string(in.text()), std::string(in.text()), in.number<bool>()});
  }
  decode_events(in, copy);
  for (size_t left = in.count(); left > 0 && in.ok(); --left) {
    copy.visits.push_back({std::string(in.text()), in.number<uint32_t>()});
  }
  for (size_t left = in.count(); left > 0 && in.ok(); --left) {
    copy.marks.push_back({std::string(in.text()), decode_cause(in), WallTime(decode_duration(in)), in.number<bool>()});
  }
  if (!in.at_end() && in.number<bool>()) decode_identity(in, copy);
  if (!in.at_end()) decode_later_fields(in, copy);
  return in.ok();
}

}  // namespace safegate::store
