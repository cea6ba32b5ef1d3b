#pragma once

#include "config/template.h"
#include "message/copy.h"

namespace safegate::outputs {

// Gives templates the id, body and properties of a copy, which must outlive it.
config::Template::Lookup lookup_in(const Copy& copy);

// Where a template gives no usable value, the defaults hold. The attempt itself then fails, and says why.
RetryPolicy retry_for(const config::Retry& retry, const Copy& copy);

}  // namespace safegate::outputs
