#include "app/alerts/message.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "admin/alert_handlers.h"
#include "config/alert_input.h"
#include "engine/router.h"

namespace safegate::app {

engine::Mutation alert_message(const config::Graph& graph, const admin::Alert& news, ClockReading now) {
  const admin::Json fields = admin::alert_json(news);
  // As an operator's mutation, it is checked against the shard's own graph, which a reload may just have changed.
  engine::Mutation mutation{
      .kind = engine::Mutation::Kind::accept, .copy = std::make_unique<Copy>(), .by_operator = true};
  Copy& copy = *mutation.copy;
  copy.content =
      std::make_shared<Content>(Content{.arrival = {std::string(config::kAlertInput), now.wall},
                                        .method = "POST",
                                        .headers = "Content-Type: application/json\r\n",
                                        .body = fields.dump(-1, ' ', false, admin::Json::error_handler_t::replace)});
  for (const auto& [name, value] : fields.get_ref<const admin::Json::object_t&>()) {
    copy.properties.push_back({"alert:" + name, value.is_null() ? "" : value.get<std::string>()});
  }
  // A clearing must not overtake the raising while that is retried.
  copy.order_key = fmt::format("alert:{}:{}", news.name(), news.component);
  if (!news.sender.empty()) copy.order_key.append(":").append(news.sender);
  if (!news.node.empty()) copy.order_key.append(":").append(news.node);
  copy.component = config::kAlertInput;
  engine::Router(graph, mutation, now).go_onward(copy, *graph.find(config::kAlertInput));
  return mutation;
}

}  // namespace safegate::app
