#pragma once

#include "app/configuration.h"
#include "config/table.h"

namespace safegate::app {

// Reads the `targets` of each webhooks input, and checks the input against the senders and the cluster, which must have
// been read. `section` is the table of all inputs. Call it on the thread that reads the configuration.
void check_webhook_inputs(const config::Table& section, Configuration& configuration);

}  // namespace safegate::app
