#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "webhooks/model.h"

// The bytes of an Application, an EventDefinition or a Task in its document. Any thread may call.
namespace safegate::webhooks {

template <typename Value>
std::string encode_document(const Value& value);

template <typename Value>
std::optional<Value> decode_document(std::string_view bytes);

}  // namespace safegate::webhooks
