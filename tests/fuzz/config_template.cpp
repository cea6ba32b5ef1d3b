// The parsers that settings and message properties pass through: templates, numbers, durations and sizes.

#include "base/check.h"
#include "base/units.h"
#include "config/scalars.h"
#include "config/template.h"

namespace safegate::config {
namespace {

std::string written_form(const Template& parsed) {
  std::string text;
  for (const Template::Part& part : parsed.parts()) {
    if (part.kind == Template::Part::Kind::id) {
      text += "${id}";
    } else if (part.kind == Template::Part::Kind::body) {
      text += "${body}";
    } else if (part.kind == Template::Part::Kind::property) {
      text += "${" + part.text + "}";
    } else {
      for (const char c : part.text) text.append(c == '$' ? 2 : 1, c);
    }
  }
  return text;
}

void check_template(std::string_view text) {
  const Result<Template> parsed = Template::parse(text);
  if (!parsed) return;
  SAFEGATE_CHECK(Template::parse(written_form(*parsed))->parts() == parsed->parts());
  const Result<std::string> without_values = parsed->expand([](const Template::Part&) { return std::nullopt; });
  SAFEGATE_CHECK(static_cast<bool>(without_values) == parsed->is_constant());
}

void check_quantities(std::string_view text) {
  // Quantities pass through a double, which is exact up to here.
  constexpr int64_t kExact = int64_t{1} << 48;
  if (const Result<Duration> duration = parse_duration_within(text, 0s, Duration(kExact))) {
    SAFEGATE_CHECK(*parse_duration(format_duration(*duration)) == *duration);
  }
  if (const Result<uint64_t> size = parse_size_within(text, 0, kExact)) {
    SAFEGATE_CHECK(*parse_size(format_size(*size)) == *size);
  }
  if (const Result<int64_t> number = parse_integer_within(text, -1, kExact)) {
    SAFEGATE_CHECK(*parse_integer_within(std::to_string(*number), -1, kExact) == *number);
  }
}

}  // namespace
}  // namespace safegate::config

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  safegate::config::check_template(text);
  safegate::config::check_quantities(text);
  return 0;
}
