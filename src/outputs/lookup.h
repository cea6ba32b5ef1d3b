#pragma once

#include "config/template.h"
#include "message/copy.h"
#include "state/scope.h"

namespace safegate::outputs {

// Gives templates the id, body and properties of a copy, and transient state. Both must outlive it.
config::Template::Lookup lookup_in(const Copy& copy, const state::Scope& state);

// Where a template gives no usable value, the defaults hold. The attempt itself then fails, and says why.
RetryPolicy retry_for(const config::Retry& retry, const Copy& copy, const state::Scope& state);

}  // namespace safegate::outputs
