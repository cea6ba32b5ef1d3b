// The OpenAPI 3.0 description, made from the table of routes.
#include <nlohmann/json.hpp>

#include "admin/access.h"
#include "admin/query.h"
#include "admin/routes.h"
#include "admin/schemas.h"
#include "base/version.h"

namespace safegate::admin {
namespace {

Json schema_named(std::string_view name) { return {{"$ref", "#/components/schemas/" + std::string(name)}}; }
Json list_schema(Json items) { return {{"type", "array"}, {"items", std::move(items)}}; }

Json null_schema() { return {{"type", "object"}, {"nullable", true}, {"enum", Json::array({nullptr})}}; }

Json envelope_schema(Json properties) {
  Json required = Json::array();
  for (const auto& property : properties.items()) required.push_back(property.key());
  properties["unanswered"] = list_schema({{"type", "string"}});
  properties["unanswered"]["description"] = "In a cluster, the nodes that did not answer, or the broker.";
  return {{"type", "object"}, {"required", std::move(required)}, {"properties", std::move(properties)}};
}

Json parameter_schema(const ParameterInfo& info) {
  Json schema = {{"type", info.type}};
  for (const std::string_view choice : info.choices) schema["enum"].push_back(choice);
  return info.repeats ? list_schema(std::move(schema)) : schema;
}

Json content_of(const char* media_type, Json schema) {
  Json content;
  content[media_type]["schema"] = std::move(schema);
  return content;
}

Json success_content(const ApiRoute& route) {
  if (route.shape == ResponseShape::text) return content_of("text/plain", {{"type", "string"}});
  if (route.shape == ResponseShape::bytes) {
    return content_of("application/octet-stream", {{"type", "string"}, {"format", "binary"}});
  }
  if (route.shape == ResponseShape::document) return content_of("application/json", {{"type", "object"}});
  Json envelope = {{"data", schema_named(route.result)}, {"error", null_schema()}};
  if (route.shape == ResponseShape::list) {
    envelope["data"] = list_schema(schema_named(route.result));
    envelope["next"] = {{"type", "string"}, {"nullable", true}, {"description", "The next page's cursor."}};
  }
  return content_of("application/json", envelope_schema(std::move(envelope)));
}

Json operation_of(const ApiRoute& route) {
  Json operation = {{"operationId", route.name}, {"summary", route.summary}};
  if (const size_t open = route.path.find('{'); open != route.path.npos) {
    operation["parameters"].push_back({{"name", route.path.substr(open + 1, route.path.find('}') - open - 1)},
                                       {"in", "path"},
                                       {"required", true},
                                       {"schema", {{"type", "string"}}}});
  }
  for (const ParameterInfo& info : route.parameters) {
    operation["parameters"].push_back(
        {{"name", info.name}, {"in", "query"}, {"description", info.description}, {"schema", parameter_schema(info)}});
  }
  if (!route.request.empty()) {
    operation["requestBody"] = {{"required", true},
                                {"content", content_of("application/json", schema_named(route.request))}};
  }
  Json responses;
  responses[std::to_string(route.status)] = {{"description", "Success"}};
  if (route.shape != ResponseShape::nothing)
    responses[std::to_string(route.status)]["content"] = success_content(route);
  if (needs_token(route.path)) {
    operation["description"] = route.needs == kAnyUser         ? "For any user."
                               : route.needs == kSuperuserOnly ? "For the superuser."
                                                               : "Needs " + names_of(route.needs) + ".";
    responses["default"] = {{"description", "A refusal or a failure"},
                            {"content", content_of("application/json", schema_named("Failure"))}};
  } else {
    responses["503"] = {{"description", "Not ready, or too busy"}};
    operation["security"] = Json::array();
  }
  operation["responses"] = std::move(responses);
  return operation;
}

Json all_schemas() {
  Json schemas = Json::parse(schemas_text());
  schemas["Failure"] = envelope_schema({{"data", null_schema()}, {"error", schema_named("Error")}});
  schemas["Action"] = parameter_schema({.choices = action_names()});
  schemas["Filter"] = {{"type", "object"}, {"additionalProperties", false}};
  for (const ParameterInfo& info : filter_parameters()) {
    Json schema = parameter_schema(info);
    schema["description"] = info.description;
    schemas["Filter"]["properties"][std::string(info.name)] = std::move(schema);
  }
  return schemas;
}

}  // namespace

ApiResponse get_openapi(const Services&, const ApiRequest&) {
  Json document = {{"openapi", "3.0.3"}, {"info", {{"title", "safegate admin API"}, {"version", version()}}}};
  document["security"][0]["token"] = Json::array();
  for (const ApiRoute& route : routes()) {
    if (route.runs_on == HandlerThread::peer) continue;
    document["paths"][std::string(route.path)][to_lower(route.method)] = operation_of(route);
  }
  document["components"]["securitySchemes"]["token"] = {{"type", "http"}, {"scheme", "bearer"}};
  document["components"]["schemas"] = all_schemas();
  return json_response(document);
}

}  // namespace safegate::admin
