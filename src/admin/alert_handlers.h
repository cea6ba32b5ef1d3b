#pragma once

#include "admin/alert.h"
#include "admin/handlers.h"

// Alerts as JSON. Any thread may call alert_json(); the handler runs on an admin worker thread.
namespace safegate::admin {

// The API and the message that carries an alert have the same fields.
Json alert_json(const Alert& alert);

bool may_see_alert(const User& user, const config::Graph& graph, const Alert& alert);
ApiResponse list_alerts(const Services& services, const ApiRequest& request);

}  // namespace safegate::admin
