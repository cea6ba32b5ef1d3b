#pragma once

#include <span>
#include <string>
#include <string_view>

#include "admin/handlers.h"

// The one table of the admin API's routes. Dispatch, the check of parameters and the OpenAPI description all come from
// it. It is constant, so any thread may call.
namespace safegate::admin {

// Where a handler runs. Each kind has its own threads, so that searches delay no scrape of metrics, and neither delays
// a probe. Queries from other nodes have theirs so that nodes whose workers all query one another cannot deadlock;
// those queries are no part of the published API.
enum class HandlerThread : uint8_t { loop, monitor, worker, peer };

enum class ResponseShape : uint8_t { data, list, text, bytes, document, nothing };

// What the audit trail records of a route, beside its refusals.
enum class Audit : uint8_t {
  nothing,
  // The call is recorded with its outcome, and is answered even if that fails.
  read,
  // The call is recorded first, and is refused if that fails.
  change,
  // As a change, but it is never refused, since it may be what mends the audit trail.
  reload,
};

struct ApiRoute {
  std::string_view method;
  // The path has at most one {variable}, which stands for a whole segment.
  std::string_view path;
  std::string_view name;
  std::string_view summary;
  ApiResponse (*handle)(const Services&, const ApiRequest&);
  // The shape of a successful response. For data and lists, `result` names a schema, as does `request` if the call
  // takes a body.
  ResponseShape shape = ResponseShape::data;
  std::string_view result = {};
  std::string_view request = {};
  std::span<const ParameterInfo> parameters = {};
  int status = 200;
  HandlerThread runs_on = HandlerThread::worker;
  // The rights that the call needs, which apply only under /api.
  Rights needs = kSuperuserOnly;
  // Only an exception to the rule of audit_of() sets this.
  std::optional<Audit> audit = {};
};

// A route is a change unless its method is GET, and a GET under /api/messages is a read.
Audit audit_of(const ApiRoute& route);

std::span<const ApiRoute> routes();

// Reports whether the path is under /api, all of which needs a token, whether or not there is such a route.
bool needs_token(std::string_view path);

struct RouteMatch {
  const ApiRoute* route;
  std::string path_argument;
};

// Fails with a 404 or a 405. HEAD matches as GET, and a final slash is ignored.
Result<RouteMatch, ApiResponse> find_route(std::string_view method, std::string_view path);

}  // namespace safegate::admin
