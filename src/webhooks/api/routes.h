#pragma once

#include <array>
#include <string>
#include <string_view>

#include "webhooks/api/call.h"

// The table of the API's calls. Any thread may use it.
namespace safegate::webhooks {

struct Route {
  std::string_view method;
  // The path below /api/v1. {app} stands for an application, and * for any other argument.
  std::string_view pattern;
  Reply (*handle)(const Call& call);
  // A portal's token needs one of these capabilities. With none, the call is only for senders.
  uint64_t capabilities = 0;
};

// Returns the route and sets the arguments, or throws an ApiError. `path` is what follows /in/NAME.
const Route& find_route(std::string_view method, std::string_view path, std::array<std::string, 3>& arguments);

// Runs a call on a thread that may wait. It first checks a portal's token, and turns every error into the reply.
Reply run_call(const Route& route, Call& call, std::string_view portal_token);

}  // namespace safegate::webhooks
