#pragma once

#include "e2e/api_support.h"

// Declares named senders, and submits as them. Call these on the test's own thread.
namespace safegate::test::api {

// Returns the TOML of a sender whose token is its name and "-token".
inline std::string sender_table(const std::string& name, const std::string& more = "") {
  return "[sender." + name + "]\ntoken = '" + name + "-token'\n" + more + "\n";
}

inline Header token_of(const std::string& sender) { return {"X-SAFE-Token", sender + "-token"}; }

inline Submission from(const std::string& sender, Submission submission) {
  submission.headers.push_back(token_of(sender));
  return submission;
}

inline Json message_field(const Gateway& gateway, const std::string& id, const std::string& name) {
  return gateway.api("/api/messages/" + id).at(name);
}

inline void reload_as(Gateway& gateway, const std::string& config) {
  gateway.write_config(config);
  gateway.api("/api/reload", "POST");
}

}  // namespace safegate::test::api
