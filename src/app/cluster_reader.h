#pragma once

#include <optional>

#include "cluster/settings.h"
#include "config/table.h"

namespace safegate::app {

// Reads [cluster], if the file has it, and records mistakes in the document. Call it on the thread that loads the
// configuration.
std::optional<cluster::Settings> read_cluster(const config::Table& root);

}  // namespace safegate::app
