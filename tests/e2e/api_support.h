#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/gateway.h"
#include "support/target.h"

// Routes, calls and matchers for the tests of the REST API. Call these on the test's own thread.
namespace safegate::test::api {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAreArray;
using Ids = std::vector<std::string>;

// Returns the TOML of an output that fails a message for good at its first bad answer.
inline std::string http_output(const std::string& name, const Target& target, const std::string& more = "") {
  return "[output." + name + "]\ntype = 'http'\nurl = '" + target.url() + "'\nretry = { max = 0 }\n" + more + "\n";
}

// Returns the TOML of the input at /in/orders.
inline std::string orders_to(const std::string& connector) {
  return "[input.orders]\ntype = 'http'\nto = " + connector + "\n";
}

inline Ids post_orders(const Gateway& gateway, size_t count) {
  return gateway.submit_each(count,
                             [](size_t) { return Request{.method = "POST", .path = "/in/orders", .body = "x"}; });
}

// Returns the rows of all the pages of a list. The path has a query.
inline std::vector<Json> rows_listed(const Gateway& gateway, const std::string& path) {
  std::vector<Json> rows;
  for (std::string cursor;;) {
    const Response response = gateway.admin(path + "&cursor=" + cursor);
    require(response.status == 200, path + ": " + response.body);
    const Json page = Json::parse(response.body);
    rows.insert(rows.end(), page.at("data").begin(), page.at("data").end());
    if (page.at("next").is_null()) return rows;
    cursor = page.at("next");
  }
}

inline std::vector<Json> rows_found(const Gateway& gateway, const std::string& query) {
  return rows_listed(gateway, "/api/messages?" + query);
}

inline Ids ids_found(const Gateway& gateway, const std::string& query) {
  Ids ids;
  for (const Json& row : rows_found(gateway, query)) ids.push_back(row.at("id"));
  return ids;
}

inline void act(const Gateway& gateway, const std::string& id, const std::string& action, const Json& body = {}) {
  gateway.api("/api/messages/" + id + "/" + action, "POST", body.is_null() ? "" : body.dump());
}

// Starts a job, and returns it once it has ended.
inline Json ended_job(const Gateway& gateway, const Json& order) {
  const std::string path = "/api/jobs/" + gateway.api("/api/jobs", "POST", order.dump()).at("id").get<std::string>();
  require(eventually([&] { return gateway.api(path).at("state") != "running"; }), "the job did not end");
  return gateway.api(path);
}

// Maps the id of each current copy to its state. Copies that continued as other copies are left out.
inline std::map<std::string, std::string> copy_states(const Gateway& gateway, const std::string& id) {
  std::map<std::string, std::string> states;
  const Response response = gateway.admin("/api/messages/" + id);
  if (response.status == 404) return states;
  const Json message = Json::parse(response.body).at("data");
  for (const Json& copy : message.at("copies")) {
    if (copy.at("current") == true && copy.at("state") != "continued") states[copy.at("id")] = copy.at("state");
  }
  return states;
}

// Returns the TOML of the filter `split`, which makes a part of each item between commas, and puts the first three
// bytes of the item in the property `mrn`.
inline std::string split_to(const std::string& connector) {
  return "[filter.split]\ntype = 'script'\nto = " + connector + R"(
script = """
input[0].text.split(',').forEach(function (item) {
  var part = output.append(input[0]);
  part.text = item;
  part.setProperty('mrn', item.substring(0, 3));
});
"""
)";
}

// Returns the status and first message of an error answer, such as "404 there is no...".
inline std::string refusal(const Response& response) {
  const Json answer = Json::parse(response.body);
  require(answer.at("data").is_null() && answer.at("error").at("code").is_string(), "no refusal: " + response.body);
  return std::to_string(response.status) + " " + answer.at("error").at("messages").at(0).get<std::string>();
}

inline auto IsRefusal(int status, const std::string& words = "") {
  return testing::ResultOf(refusal, testing::AllOf(testing::StartsWith(std::to_string(status)), HasSubstr(words)));
}

inline Json component(const Gateway& gateway, const std::string& name) {
  return gateway.api("/api/components/" + name);
}

inline void await_component(const Gateway& gateway, const std::string& name, const char* field, const Json& wanted) {
  if (eventually([&] { return component(gateway, name).at(field) == wanted; })) return;
  require(false, std::string(field) + " did not come to " + wanted.dump() + ": " + component(gateway, name).dump());
}

}  // namespace safegate::test::api
