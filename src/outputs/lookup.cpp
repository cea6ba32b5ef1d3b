#include "outputs/lookup.h"

#include "message/properties.h"

namespace safegate::outputs {

config::Template::Lookup lookup_in(const Copy& copy, const state::Scope& state) {
  using Part = config::Template::Part;
  return [&copy, &state](const Part& part) -> std::optional<std::string> {
    if (part.kind == Part::Kind::id) return copy.id_text();
    if (part.kind == Part::Kind::body) return copy.content->body;
    if (const auto key = state::key_of_property(part.text)) return state.read(*key);
    return property_text(copy, part.text);
  };
}

RetryPolicy retry_for(const config::Retry& retry, const Copy& copy, const state::Scope& state) {
  if (retry.is_constant()) return retry.fallback();
  const Result<RetryPolicy> policy = retry.resolve(lookup_in(copy, state));
  return policy ? *policy : retry.fallback();
}

}  // namespace safegate::outputs
