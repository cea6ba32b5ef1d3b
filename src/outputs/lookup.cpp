#include "outputs/lookup.h"

#include "message/properties.h"

namespace safegate::outputs {

config::Template::Lookup lookup_in(const Copy& copy) {
  using Part = config::Template::Part;
  return [&copy](const Part& part) -> std::optional<std::string> {
    if (part.kind == Part::Kind::id) return copy.id_text();
    if (part.kind == Part::Kind::body) return copy.content->body;
    return property_text(copy, part.text);
  };
}

RetryPolicy retry_for(const config::Retry& retry, const Copy& copy) {
  if (retry.is_constant()) return retry.fallback();
  const Result<RetryPolicy> policy = retry.resolve(lookup_in(copy));
  return policy ? *policy : retry.fallback();
}

}  // namespace safegate::outputs
