#pragma once

#include <string>
#include <string_view>

#include "engine/message_reader.h"
#include "webhooks/api/call.h"
#include "webhooks/api/fields.h"

// The calls of the API, by the file that has them. They wait for the disk, and throw an ApiError to refuse.
namespace safegate::webhooks {

// applications.cpp
Reply list_applications(const Call& call);
Reply create_application(const Call& call);
Reply get_application(const Call& call);
Reply update_application(const Call& call);
Reply delete_application(const Call& call);
// Returns the application of the path. If there is none, it makes one from the body's `application`.
ApplicationCache::Shared find_or_create_application(const Call& call, const Fields& body);

// endpoints.cpp
Reply list_endpoints(const Call& call);
Reply create_endpoint(const Call& call);
Reply get_endpoint(const Call& call);
Reply update_endpoint(const Call& call);
Reply delete_endpoint(const Call& call);
Json endpoint_json(const Call& call, const Endpoint& endpoint);
// Throws if the application has grown too large.
void check_size(const Application& application);
// Lets the endpoint be tried at once. Whoever changes it or sends to it by hand has probably mended it.
void close_breakers(const Call& call, const std::string& endpoint);

// endpoint_url.cpp
// Sets the endpoint's URL and origin from the field `url`. It may wait for a name server.
void read_endpoint_url(const Call& call, const Fields& body, Endpoint& endpoint);

// endpoint_credentials.cpp
Reply get_secret(const Call& call);
Reply rotate_secret(const Call& call);
Reply get_headers(const Call& call);
Reply update_headers(const Call& call);
// Returns the field's secret, or a new one if it is absent.
std::string read_secret(const Fields& body, std::string_view name);
void add_headers(const Fields& body, Labels& headers);

// event_types.cpp
Reply list_event_types(const Call& call);
Reply create_event_type(const Call& call);
Reply get_event_type(const Call& call);
Reply update_event_type(const Call& call);
Reply delete_event_type(const Call& call);

// new_messages.cpp
Reply create_message(const Call& call);
// As create_message(), for a shard, which may call it. Returns nothing if the application is not in memory.
std::optional<Reply> create_message_at_once(const Call& call);
Reply send_example(const Call& call);
// `payload` is JSON.
std::string message_json(const MessageId& id, const Properties& properties, const Content& content,
                         std::string_view payload);
// Returns a stored body as the API shows it. One that is not a JSON object or list becomes the member `raw` of an
// object.
std::string payload_json(const std::string& body);

// history.cpp
Reply list_messages(const Call& call);
Reply get_message(const Call& call);
Reply list_endpoint_messages(const Call& call);
Reply list_message_endpoints(const Call& call);
Reply list_endpoint_attempts(const Call& call);
Reply list_message_attempts(const Call& call);
Reply get_attempt(const Call& call);
Reply get_endpoint_stats(const Call& call);
Reply get_attempt_stats(const Call& call);
// Returns the application's message with the id or the eventId that is the path's second argument.
Message find_message(const Call& call, const Application& application, engine::ReadDepth depth);

// resending.cpp
Reply resend_message(const Call& call);
Reply expunge_message(const Call& call);
Reply recover_messages(const Call& call);
Reply replay_missing_messages(const Call& call);
Reply get_task(const Call& call);
// Readies an endpoint for a call that sends to it by hand. It throws if the endpoint is disabled.
const Endpoint& ready_to_send(const Call& call, const Endpoint& endpoint);

// portal_access.cpp
Reply create_portal_link(const Call& call);
Reply get_portal_session(const Call& call);
Reply log_out(const Call& call);
Reply expire_portal_links(const Call& call);

}  // namespace safegate::webhooks
