#include "http/embedded_page.h"

#include <fmt/core.h>

namespace safegate::http {

std::optional<EmbeddedFile> find_file(const EmbeddedPage& page, std::string_view method, std::string_view path) {
  // With no Trusted Types policy allowed, the browser refuses to make markup of any string.
  static constexpr std::string_view kPolicy =
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
      "form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
  const auto file = [&](std::string_view type, const char* text) {
    return EmbeddedFile{fmt::format("Content-Type: {}; charset=utf-8\r\nContent-Security-Policy: {}{}\r\n"
                                    "Referrer-Policy: no-referrer\r\nCache-Control: no-store\r\n"
                                    "X-Content-Type-Options: nosniff\r\n",
                                    type, kPolicy, page.may_be_framed ? "" : "; frame-ancestors 'none'"),
                        text};
  };

  if (method != "GET" && method != "HEAD") return std::nullopt;
  if (path == page.path) return file("text/html", page.bundle.html);
  if (path == "/icon.svg") return file("image/svg+xml", page.bundle.icon);
  if (path == fmt::format("/{}.js", page.name)) return file("text/javascript", page.bundle.script);
  if (path == fmt::format("/{}.css", page.name)) return file("text/css", page.bundle.style);
  return std::nullopt;
}

}  // namespace safegate::http
