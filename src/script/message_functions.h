#pragma once

#include "script/host.h"

// The bindings that work on messages.
namespace safegate::script {

// Null for nothing.
Value text_value(std::optional<std::string> text);

Result<Value> append_message(Host& host, Call& call);
Result<Value> get_text(Host& host, Call& call);
Result<Value> set_text(Host& host, Call& call);
Result<Value> get_property(Host& host, Call& call);
Result<Value> get_property_names(Host& host, Call& call);
Result<Value> set_property(Host& host, Call& call);
Result<Value> add_property_value(Host& host, Call& call);
Result<Value> get_field(Host& host, Call& call);
Result<Value> set_field(Host& host, Call& call);
Result<Value> add_error(Host& host, Call& call);

}  // namespace safegate::script
