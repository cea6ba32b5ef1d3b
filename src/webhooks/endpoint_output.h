#pragma once

#include <memory>

#include "engine/output.h"
#include "outputs/common/context.h"
#include "webhooks/settings.h"

namespace safegate::webhooks {

class Service;

// Opens the output that delivers a webhooks input's messages to their endpoints, as OutputFactory::open() does for
// other outputs. All three arguments must outlive it.
std::unique_ptr<engine::Output> open_endpoint_output(const config::Component& output, outputs::Context& context,
                                                     Service& service);

}  // namespace safegate::webhooks
