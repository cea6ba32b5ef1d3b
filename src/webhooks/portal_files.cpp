#include "webhooks/portal_files.h"

#include "http/headers.h"
#include "http/url.h"

extern "C" const safegate::http::PageBundle portal_bundle;

namespace safegate::webhooks {

std::optional<http::EmbeddedFile> portal_file(const http::Request& request, std::string_view path) {
  // Vendors show the portal in a frame of their own site.
  std::optional<http::EmbeddedFile> file = http::find_file(
      {.name = "portal", .path = "/portal", .bundle = portal_bundle, .may_be_framed = true}, request.method, path);
  // Only a caller with a token gets to send a body. After a final slash, the page's relative addresses would be wrong.
  if (file && (http::announces_body(request.headers) || http::path_of(request.target).ends_with('/'))) file.reset();
  return file;
}

}  // namespace safegate::webhooks
