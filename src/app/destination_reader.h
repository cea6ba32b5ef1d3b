#pragma once

#include "config/table.h"
#include "engine/destination.h"
#include "outputs/http/credentials.h"

namespace safegate::app {

// Reads [destination]. The graph gives the senders. Where an origin's `oauth2` is as it was in `running`, which may be
// null, its token is kept. Call it on the thread that loads the configuration.
void read_destinations(const config::Table& section, const config::Graph& graph,
                       const outputs::CredentialTable* running, engine::DestinationSettings& limits,
                       outputs::CredentialTable& credentials);

}  // namespace safegate::app
