#include "app/alerts/record.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>

#include "admin/alert_handlers.h"
#include "base/durable_file.h"
#include "base/log.h"

namespace safegate::app {
namespace {

using admin::Alert;
using admin::Json;

std::string alert_record_path(const std::string& data_folder) { return data_folder + "/alerts"; }

std::string text_or_empty(const Json& object, const char* name) {
  return object.value(name, Json()).is_null() ? "" : object.at(name).get<std::string>();
}

std::vector<Alert> alerts_from(const Json& list) {
  std::vector<Alert> alerts;
  for (const Json& object : list) {
    const auto kind = std::ranges::find(Alert::kNames, object.at("name").get<std::string>());
    // A later version may have had more kinds.
    if (kind == Alert::kNames.end()) continue;
    alerts.push_back({.kind = static_cast<Alert::Kind>(kind - Alert::kNames.begin()),
                      .component = text_or_empty(object, "component"),
                      .level = object.at("level") == "alarm" ? Alert::Level::alarm : Alert::Level::warning,
                      .cleared = object.at("state") == "cleared",
                      .since = parse_time(object.at("since").get<std::string>()).value_or(wall_now()),
                      .text = object.at("text"),
                      .sender = text_or_empty(object, "sender"),
                      .node = text_or_empty(object, "node")});
  }
  return alerts;
}

Json list_of(const std::vector<Alert>& alerts) {
  Json list = Json::array();
  for (const Alert& alert : alerts) list.push_back(admin::alert_json(alert));
  return list;
}

}  // namespace

std::optional<AlertRecord> AlertRecord::decode(const std::string& text) {
  try {
    const Json record = Json::parse(text);
    return AlertRecord{alerts_from(record.at("raised")), alerts_from(record.at("unsent"))};
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string AlertRecord::encode() const {
  const Json record = {{"raised", list_of(raised)}, {"unsent", list_of(unsent)}};
  return record.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void AlertRecord::merge(const AlertRecord& other) {
  for (const Alert& alert : other.raised) {
    const auto is_same = [&](const Alert& own) { return own.has_subject_of(alert); };
    if (std::ranges::none_of(raised, is_same)) raised.push_back(alert);
  }
  for (const Alert& news : other.unsent) {
    const auto is_same = [&](const Alert& own) { return admin::alert_json(own) == admin::alert_json(news); };
    if (std::ranges::none_of(unsent, is_same)) unsent.push_back(news);
  }
}

std::optional<AlertRecord> read_former_alert_file(const std::string& data_folder) {
  std::ifstream file(alert_record_path(data_folder));
  if (!file) return std::nullopt;
  const std::optional<AlertRecord> record = AlertRecord::decode({std::istreambuf_iterator<char>(file), {}});
  if (!record) log::warn("{} is damaged, so alerts that still hold are raised again", alert_record_path(data_folder));
  return record.value_or(AlertRecord());
}

bool remove_former_alert_file(const std::string& data_folder) {
  std::error_code error;
  std::filesystem::remove(alert_record_path(data_folder), error);
  return !error && sync_folder(data_folder);
}

}  // namespace safegate::app
