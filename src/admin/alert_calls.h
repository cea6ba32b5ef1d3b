#pragma once

#include "admin/call.h"
#include "engine/alert.h"

namespace safegate::admin {

// The API and the message that carries an alert have the same fields.
Json alert_json(const engine::Alert& alert);

Answer list_alerts(const Services& services, const Call& call);

}  // namespace safegate::admin
