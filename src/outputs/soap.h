#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/table.h"
#include "config/template.h"
#include "engine/output.h"

namespace safegate::outputs {

// An http output's soap = { version, action }.
struct Soap {
  enum class Version : uint8_t { v1_1, v1_2 };

  static std::optional<Soap> read(const config::Value& value);

  // The XML in an envelope, unless it is in one already. The error is a clause.
  Result<std::string> wrap(std::string_view xml) const;
  // Adds Content-Type and SOAPAction to a header block that lacks them.
  Status append_headers(std::string& block, const config::Template::Lookup& lookup) const;

  Version version = Version::v1_1;
  config::Template action;
};

// The values of properties go in as text, and cannot become markup. ${body} and a bare $name go in as XML.
Result<std::string> expand_as_xml(const config::Template& source, const config::Template::Lookup& lookup);

// If the answer is a Fault, makes the outcome a message error that tells of it.
void note_soap_fault(std::string_view answer, engine::Outcome& outcome);

}  // namespace safegate::outputs
