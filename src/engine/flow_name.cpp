#include "engine/flow_name.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/charset.h"
#include "base/digest.h"
#include "config/template.h"
#include "message/properties.h"

namespace safegate::engine {
namespace {

constexpr size_t kFlowDigestBytes = 16;

bool is_control_byte(unsigned char byte) { return byte < 0x20 || byte == 0x7f; }
bool is_ascii_byte(unsigned char byte) { return byte < 0x80; }

std::string digested_flow_name(std::string_view text) {
  std::string name(text.substr(0, kLongestFlowName - 1 - 2 * kFlowDigestBytes));
  std::ranges::replace_if(
      name, [](char c) { return is_control_byte(c) || !is_ascii_byte(c); }, '_');
  name += '~';
  const Digest digest = sha256_of_list({text});
  for (size_t i = 0; i < kFlowDigestBytes; ++i) name += fmt::format("{:02x}", static_cast<unsigned char>(digest[i]));
  return name;
}

}  // namespace

bool is_flow_name(std::string_view text) {
  return !text.empty() && text.size() <= kLongestFlowName && std::ranges::none_of(text, is_control_byte) &&
         (std::ranges::all_of(text, is_ascii_byte) || is_utf8(text));
}

std::string flow_at_input(const config::Component& input, const Copy& copy) {
  const Result<std::string> expanded = input.flow->expand([&](const config::Template::Part& part) {
    const std::optional<std::string_view> key = state::key_of_property(part.text);
    return key ? input.state.read(*key) : property_text(copy, part.text);
  });
  if (!expanded) return {};
  const std::string_view text = trim(*expanded);
  return text.empty() || is_flow_name(text) ? std::string(text) : digested_flow_name(text);
}

}  // namespace safegate::engine
