#pragma once

#include "cli/api.h"

// The flags that describe a search of messages.
namespace safegate::cli {

Flags search_flags();

// As a job takes it. Empty if no flag was given.
Json filter_of(const Arguments& arguments);

// The call that lists its messages.
std::string search_path(const Json& filter, uint64_t page_size);

}  // namespace safegate::cli
