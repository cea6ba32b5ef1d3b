#pragma once

#include "admin/handlers.h"

// The handlers that list, pause and resume flows. They run on the admin server's worker threads.
namespace safegate::admin {

std::span<const ParameterInfo> flow_parameters();
ApiResponse list_flows(const Services& services, const ApiRequest& request);
ApiResponse pause_flow(const Services& services, const ApiRequest& request);
ApiResponse resume_flow(const Services& services, const ApiRequest& request);

}  // namespace safegate::admin
