#include "outputs/database/json_rows.h"

#include <utility>

#include "base/base64.h"
#include "base/json_fields.h"

namespace safegate::outputs {

void JsonRows::begin_row() {
  if (!is_too_large()) text_ += text_.size() == 1 ? "{" : ",{";
  row_is_empty_ = true;
}

void JsonRows::add_json(std::string_view column, std::string_view json) {
  if (is_too_large()) return;
  if (!std::exchange(row_is_empty_, false)) text_ += ',';
  text_.append(json_string(column)).append(":").append(json.substr(0, max_bytes_));
}

void JsonRows::add_text(std::string_view column, std::string_view text) {
  if (!is_too_large()) add_json(column, json_string(text.substr(0, max_bytes_)));
}

// Both databases write a finite number as JSON does, and end no other with a digit.
void JsonRows::add_number(std::string_view column, std::string_view digits) {
  if (digits.empty() || digits.back() < '0' || digits.back() > '9') return add_text(column, digits);
  add_json(column, digits);
}

void JsonRows::add_bytes(std::string_view column, std::string_view bytes) {
  if (!is_too_large()) add_text(column, encode_base64(bytes.substr(0, max_bytes_)));
}

void JsonRows::end_row() {
  if (!is_too_large()) text_ += '}';
}

}  // namespace safegate::outputs
