#include "app/alerts/record.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "admin/alert_handlers.h"
#include "base/durable_file.h"
#include "base/log.h"

namespace safegate::app {
namespace {

using admin::Alert;
using admin::Json;

std::string alert_record_path(const std::string& data_folder) { return data_folder + "/alerts"; }

std::vector<Alert> alerts_from(const Json& list) {
  std::vector<Alert> alerts;
  for (const Json& object : list) {
    const auto kind = std::ranges::find(Alert::kNames, object.at("name").get<std::string>());
    // A later version may have had more kinds.
    if (kind == Alert::kNames.end()) continue;
    alerts.push_back(
        {.kind = static_cast<Alert::Kind>(kind - Alert::kNames.begin()),
         .component = object.at("component").is_null() ? "" : object.at("component").get<std::string>(),
         .level = object.at("level") == "alarm" ? Alert::Level::alarm : Alert::Level::warning,
         .cleared = object.at("state") == "cleared",
         .since = parse_time(object.at("since").get<std::string>()).value_or(wall_now()),
         .text = object.at("text"),
         .sender = object.value("sender", Json()).is_null() ? "" : object.at("sender").get<std::string>()});
  }
  return alerts;
}

Json list_of(const std::vector<Alert>& alerts) {
  Json list = Json::array();
  for (const Alert& alert : alerts) list.push_back(admin::alert_json(alert));
  return list;
}

}  // namespace

AlertRecord AlertRecord::load(const std::string& data_folder) {
  std::ifstream file(alert_record_path(data_folder));
  if (!file) return {};
  try {
    const Json record = Json::parse(file);
    return {alerts_from(record.at("raised")), alerts_from(record.at("unsent"))};
  } catch (const std::exception&) {
    log::warn("{} is damaged, so alerts that still hold are raised again", alert_record_path(data_folder));
    return {};
  }
}

Status AlertRecord::save(const std::string& data_folder) const {
  const Json record = {{"raised", list_of(raised)}, {"unsent", list_of(unsent)}};
  return write_durably(alert_record_path(data_folder),
                       record.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace safegate::app
