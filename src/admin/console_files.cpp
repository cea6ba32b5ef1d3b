#include "admin/console_files.h"

extern "C" const safegate::http::PageBundle console_bundle;

namespace safegate::admin {

std::optional<http::EmbeddedFile> console_file(std::string_view method, std::string_view path) {
  return http::find_file({.name = "console", .path = "/", .bundle = console_bundle}, method, path);
}

}  // namespace safegate::admin
