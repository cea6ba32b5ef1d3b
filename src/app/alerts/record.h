#pragma once

#include <optional>
#include <string>
#include <vector>

#include "admin/alert.h"

namespace safegate::app {

// What a restart or the next leader must know so that it neither repeats an alert nor forgets to clear it. It is the
// value of a document, and a plain value that any thread may use.
struct AlertRecord {
  static std::optional<AlertRecord> decode(const std::string& text);
  std::string encode() const;

  // Adds the alerts of another record that this one lacks.
  void merge(const AlertRecord& other);

  std::vector<admin::Alert> raised;
  // The changes of alerts that have yet to become messages, oldest first.
  std::vector<admin::Alert> unsent;
};

// Version 0.1.0 kept the record in the file `alerts` of the data folder. The first of these returns nothing if there is
// no such file, and an empty record if it is damaged, which is logged.
std::optional<AlertRecord> read_former_alert_file(const std::string& data_folder);
bool remove_former_alert_file(const std::string& data_folder);

}  // namespace safegate::app
