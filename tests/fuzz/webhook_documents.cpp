#include <cstdint>

#include "base/check.h"
#include "webhooks/portal_token.h"
#include "webhooks/stored_form.h"

using namespace safegate;

namespace {

// Whatever decodes must encode to bytes that decode to the same again.
template <typename Value>
void check_stored_form(std::string_view bytes) {
  const std::optional<Value> value = webhooks::decode_document<Value>(bytes);
  if (!value) return;
  const std::string once = webhooks::encode_document(*value);
  const std::optional<Value> again = webhooks::decode_document<Value>(once);
  SAFEGATE_CHECK(again && webhooks::encode_document(*again) == once);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  check_stored_form<webhooks::Application>(bytes);
  check_stored_form<webhooks::EventDefinition>(bytes);
  check_stored_form<webhooks::Task>(bytes);

  // No text is a valid token unless the application's key has signed it.
  const std::optional<webhooks::PortalToken> token = webhooks::PortalToken::parse(bytes);
  SAFEGATE_CHECK(!token || !token->is_valid(bytes, {.portal_key = "key"}, WallTime()));
  return 0;
}
