#pragma once

#include <optional>
#include <string>
#include <string_view>

// Serves a page that admin/console/bundle.cmake has linked into the program. Its files hold no secret, so they need no
// token. Any thread may call.
namespace safegate::http {

// admin/console/embed.c.in defines these, so the layout is that of its struct.
struct PageBundle {
  const char* html;
  const char* icon;
  const char* script;
  const char* style;
};

struct EmbeddedPage {
  // The page is at `path`, and loads /NAME.js, /NAME.css and /icon.svg.
  std::string_view name;
  std::string_view path;
  const PageBundle& bundle;
  bool may_be_framed = false;
};

struct EmbeddedFile {
  // A header block, with the file's type and its Content-Security-Policy.
  std::string headers;
  std::string_view body;
};

std::optional<EmbeddedFile> find_file(const EmbeddedPage& page, std::string_view method, std::string_view path);

}  // namespace safegate::http
