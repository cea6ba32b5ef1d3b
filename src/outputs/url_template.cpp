#include "outputs/url_template.h"

#include <fmt/core.h>

#include <algorithm>

namespace safegate::outputs {
namespace {

using Part = config::Template::Part;

bool is_literal(const Part& part) { return part.kind == Part::Kind::literal; }

std::string describe(const Part& part) {
  if (part.kind == Part::Kind::property) return "the property " + part.text;
  return part.kind == Part::Kind::id ? "the id" : "the body";
}

bool fits_in_host(std::string_view value) {
  return !value.empty() &&
         to_lower(value).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._:[]") == value.npos;
}

bool is_in_dot_segment(std::string_view url, size_t offset) {
  const size_t start = url.rfind('/', offset - 1) + 1;
  const std::string segment = http::percent_decode(url.substr(start, url.find_first_of("/?#", offset) - start));
  return segment == "." || segment == "..";
}

}  // namespace

Result<UrlTemplate> UrlTemplate::parse(const config::Template& source) {
  UrlTemplate result;
  if (source.is_bare()) {
    result.pieces_.push_back({source.parts().front(), Zone::whole});
    return result;
  }
  const auto wrong = [](std::string_view why) {
    return Error{fmt::format("{}; expected an http or https URL, or one property such as \"$url\"", why)};
  };
  const std::vector<Part>& parts = source.parts();
  if (parts.empty() || !is_literal(parts.front()) || parts.front().text.find("://") == std::string::npos) {
    return wrong("it does not begin with http:// or https://");
  }
  result.place(parts);

  // The rest is checked with stand-ins for the values: one that suits a name or a port, and one for square brackets.
  const auto with = [&](std::string_view stand_in) {
    std::string text;
    for (const Part& part : parts) text += is_literal(part) ? std::string_view(part.text) : stand_in;
    return http::parse_url(text);
  };
  Result<http::Url> sample = with("1");
  const auto is_in_host = [](const Piece& piece) { return piece.zone == Zone::host && !is_literal(piece.part); };
  const bool chosen = std::ranges::any_of(result.pieces_, is_in_host);
  if (!sample && !(chosen && with("::1"))) return wrong(sample.error().message);
  if (!chosen) result.fixed_origin_ = sample->origin;
  if (source.is_constant()) result.constant_ = std::move(*sample);
  return result;
}

// Only the operator's text moves from one zone to the next.
void UrlTemplate::place(const std::vector<Part>& parts) {
  Zone zone = Zone::host;
  for (const Part& part : parts) {
    pieces_.push_back({part, zone});
    if (!is_literal(part)) continue;
    const size_t start = pieces_.size() == 1 ? part.text.find("://") + 3 : 0;
    for (const char c : std::string_view(part.text).substr(start)) {
      if (c == '?' || c == '#') zone = Zone::query;
      if (c == '/' && zone == Zone::host) zone = Zone::path;
      if (c != '@' || zone != Zone::host) continue;
      for (Piece& earlier : pieces_) earlier.zone = Zone::userinfo;
    }
  }
}

Result<std::string> UrlTemplate::expand(const config::Template::Lookup& lookup) const {
  std::string url;
  std::vector<std::pair<size_t, const Part*>> in_path;
  for (const Piece& piece : pieces_) {
    if (is_literal(piece.part)) {
      url += piece.part.text;
      continue;
    }
    const auto refuse = [&](std::string_view why) { return Error{fmt::format("{} {}", describe(piece.part), why)}; };
    const std::optional<std::string> value = lookup(piece.part);
    if (!value) return refuse("is missing");
    if (url.size() + value->size() > kMaxSize) return refuse("would make it longer than 64KiB");
    if (piece.zone == Zone::host && !fits_in_host(*value)) return refuse("is not a host or a port");
    if (piece.zone == Zone::path) {
      if (value->find_first_of("/\\") != std::string::npos) return refuse("would add a path segment");
      in_path.emplace_back(url.size(), &piece.part);
    }
    url += piece.zone == Zone::whole || piece.zone == Zone::host ? *value : http::percent_encode(*value);
  }
  for (const auto& [offset, part] : in_path) {
    if (is_in_dot_segment(url, offset)) return Error{describe(*part) + " would make a path segment of . or .."};
  }
  return url;
}

Result<http::Url> UrlTemplate::resolve(const config::Template::Lookup& lookup, http::UrlCache& urls) const {
  const Result<std::string> text = expand(lookup);
  return text ? urls.parse(*text) : Result<http::Url>(text.error());
}

}  // namespace safegate::outputs
