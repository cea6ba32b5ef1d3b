#pragma once

#include "admin/handlers.h"

// The handlers that show the webhooks inputs' applications and endpoints. They run on the admin server's worker
// threads.
namespace safegate::admin {

// get_application() takes only the first of these.
std::span<const ParameterInfo> application_parameters();
ApiResponse list_applications(const Services& services, const ApiRequest& request);
ApiResponse get_application(const Services& services, const ApiRequest& request);

}  // namespace safegate::admin
