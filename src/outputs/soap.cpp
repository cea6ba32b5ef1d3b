#include "outputs/soap.h"

#include <fmt/core.h>

#include <pugixml.hpp>
#include <sstream>

#include "http/headers.h"
#include "message/properties.h"
#include "outputs/http_settings.h"

namespace safegate::outputs {
namespace {

// By version.
constexpr std::string_view kSoapNamespaces[] = {"http://schemas.xmlsoap.org/soap/envelope/",
                                                "http://www.w3.org/2003/05/soap-envelope"};
constexpr size_t kLongestFaultText = 500;
constexpr std::string_view kQuotingMarks = "\"\\";

std::string_view without_prefix(std::string_view name) { return name.substr(name.find(':') + 1); }

std::string_view namespace_of(pugi::xml_node element) {
  const std::string_view name = element.name();
  const size_t colon = name.find(':');
  const std::string declaration = colon == name.npos ? "xmlns" : fmt::format("xmlns:{}", name.substr(0, colon));
  while (element && !element.attribute(declaration.c_str())) element = element.parent();
  return element.attribute(declaration.c_str()).value();
}

pugi::xml_node child_named(pugi::xml_node parent, std::string_view name) {
  return parent.find_child(
      [&](pugi::xml_node child) { return child.type() == pugi::node_element && without_prefix(child.name()) == name; });
}

// An application may have an Envelope or a Fault of its own.
pugi::xml_node soap_child(pugi::xml_node parent, std::string_view name) {
  const pugi::xml_node child = child_named(parent, name);
  const std::string_view space = namespace_of(child);
  return space == kSoapNamespaces[0] || space == kSoapNamespaces[1] ? child : pugi::xml_node();
}

// In UTF-8 and without its declaration. What is in UTF-8 already keeps its bytes, which may be signed.
Result<std::string> bare_xml(std::string_view xml, pugi::xml_document& document, pugi::xml_encoding encoding) {
  const pugi::xml_node declaration =
      document.find_child([](pugi::xml_node node) { return node.type() == pugi::node_declaration; });
  if (encoding != pugi::encoding_utf8) {
    document.remove_child(declaration);
    std::ostringstream converted;
    document.save(converted, "", pugi::format_raw | pugi::format_no_declaration, pugi::encoding_utf8);
    return converted.str();
  }
  // The parser stops at a zero byte, and has not seen what follows it.
  if (xml.find('\0') != xml.npos) return Error{"the body is not XML: it has a zero byte"};
  xml = trim(xml.substr(xml.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  if (!declaration) return std::string(xml);
  if (!xml.starts_with("<?xml")) return Error{"the body is not XML: its declaration does not come first"};
  const std::string_view declared = declaration.attribute("encoding").as_string("UTF-8");
  if (!equal_ignoring_case(declared, "UTF-8") && !equal_ignoring_case(declared, "US-ASCII")) {
    return Error{"the body declares an encoding that it does not have, or that is not UTF-8, UTF-16 or ISO-8859-1"};
  }
  return std::string(trim(xml.substr(xml.find("?>") + 2)));
}

std::string as_xml_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool is_mark = c == '&' || c == '<' || c == '>' || c == '"' || c == '\'' || c == '\r';
    if (is_mark) {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

}  // namespace

std::optional<Soap> Soap::read(const config::Value& value) {
  if (!value.present()) return std::nullopt;
  const config::Table table = value.table();
  Soap soap;
  if (const config::Value version = table["version"]; version.kind() == config::Value::Kind::other) {
    version.mistake(R"(expected "1.1" or "1.2", in quotes)");
  } else {
    soap.version = version.choice<Version>({{"1.1", Version::v1_1}, {"1.2", Version::v1_2}}).value_or(soap.version);
  }
  soap.action = config::read_template(table["action"]).value_or(soap.action);
  for (const config::Template::Part& part : soap.action.parts()) {
    if (http::is_header_value(part.text) && part.text.find_first_of(kQuotingMarks) == std::string::npos) continue;
    table["action"].mistake("expected a URI, with no quotation mark, backslash or control character in it");
    break;
  }
  return soap;
}

Result<std::string> Soap::wrap(std::string_view xml) const {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed =
      document.load_buffer(xml.data(), xml.size(), pugi::parse_full | pugi::parse_fragment | pugi::parse_ws_pcdata);
  if (!parsed) return Error{fmt::format("the body is not XML: {} at byte {}", parsed.description(), parsed.offset)};
  for (const pugi::xml_node node : document) {
    if (node.type() == pugi::node_doctype) return Error{"the body has a DOCTYPE, which SOAP forbids"};
    if (node.type() == pugi::node_cdata || (node.type() == pugi::node_pcdata && !trim(node.value()).empty())) {
      return Error{"the body is not XML: it has text outside an element"};
    }
  }
  const std::string_view space = kSoapNamespaces[static_cast<size_t>(version)];
  const pugi::xml_node envelope = soap_child(document, "Envelope");
  if (envelope && namespace_of(envelope) != space) return Error{"the body is an envelope of the other SOAP version"};
  Result<std::string> content = bare_xml(xml, document, parsed.encoding);
  if (!content || envelope) return content;
  return fmt::format(R"(<soap:Envelope xmlns:soap="{}"><soap:Body>{}</soap:Body></soap:Envelope>)", space, *content);
}

Status Soap::append_headers(std::string& block, const config::Template::Lookup& lookup) const {
  const Result<std::string> name = action.expand(lookup);
  if (!name) return Error{"soap.action: " + name.error().message};
  if (name->find_first_of(kQuotingMarks) != std::string::npos) {
    return Error{"soap.action would have a quotation mark or a backslash"};
  }
  const auto add = [&](std::string_view header, const std::string& value) {
    return http::find_header(block, header) ? Status(Ok{}) : append_checked(block, header, value);
  };
  if (version == Version::v1_2) {
    const std::string parameter = name->empty() ? "" : fmt::format("; action=\"{}\"", *name);
    return add("Content-Type", "application/soap+xml; charset=utf-8" + parameter);
  }
  const Status added = add("SOAPAction", fmt::format("\"{}\"", *name));
  return added ? add("Content-Type", "text/xml; charset=utf-8") : added;
}

Result<std::string> expand_as_xml(const config::Template& source, const config::Template::Lookup& lookup) {
  if (source.is_bare()) return source.expand(lookup);
  return source.expand([&](const config::Template::Part& part) {
    std::optional<std::string> value = lookup(part);
    if (value && part.kind != config::Template::Part::Kind::body) value = as_xml_text(*value);
    return value;
  });
}

void note_soap_fault(std::string_view answer, engine::Outcome& outcome) {
  // Of an answer that was cut short, the document has the part that came.
  pugi::xml_document document;
  document.load_buffer(answer.data(), answer.size());
  const pugi::xml_node fault = soap_child(soap_child(soap_child(document, "Envelope"), "Body"), "Fault");
  if (!fault) return;
  const auto text_of = [&](std::string_view in_1_1, std::string_view in_1_2, std::string_view below) {
    const pugi::xml_node old = child_named(fault, in_1_1);
    const pugi::xml_node element = old ? old : child_named(child_named(fault, in_1_2), below);
    return std::string(trim(element.text().get()).substr(0, kLongestFaultText));
  };
  const std::string code = text_of("faultcode", "Code", "Value"), reason = text_of("faultstring", "Reason", "Text");
  outcome.kind = Kind::message_error;
  outcome.retry_after = {};
  outcome.detail = printable(fmt::format("The service answered with the fault {} ({}).", code, reason));
  set_properties(outcome.properties, {{"soap:FaultCode", std::string(without_prefix(code)), true},
                                      {"soap:FaultString", reason, true},
                                      {"ResponseBody", std::string(answer.substr(0, kBodyExcerpt)), true}});
}

}  // namespace safegate::outputs
