#pragma once

#include <optional>

#include "cluster/settings.h"
#include "config/table.h"
#include "inputs/settings.h"

namespace safegate::app {

// [cluster], if the file has it. It records its mistakes in the document, and those that it makes of [ingress].
std::optional<cluster::Settings> read_cluster(const config::Table& root, const inputs::Settings& ingress);

}  // namespace safegate::app
