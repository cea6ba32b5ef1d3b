#pragma once

#include "app/configuration.h"
#include "config/table.h"

namespace safegate::app {

// Reads what the graph does not hold of [sender.*] into the configuration's `ingress` and `policy`. Those two, the
// graph, the credentials and the cluster must have been read. A sender's rate and counts are taken over from `running`,
// which may be null. Call it on the thread that loads the configuration.
void read_senders(const config::Table& section, const Configuration* running, Configuration& to);

}  // namespace safegate::app
