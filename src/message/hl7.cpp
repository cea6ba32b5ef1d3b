#include "message/hl7.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "base/units.h"

namespace safegate::hl7 {
namespace {

constexpr uint64_t kLargestIndex = 9999;
constexpr size_t kLongestEchoedField = 1024;
constexpr std::string_view kLineEnds = "\r\n";
// Between fields, repetitions, components and subcomponents.
constexpr size_t kLevels = 4;

struct Path {
  bool names_delimiters() const { return segment == "msh" && indexes[0] <= 2; }

  std::string segment;  // In lower case.
  size_t occurrence = 1;
  // Zero where the path has ended.
  std::array<size_t, kLevels> indexes{0, 1, 0, 0};
};

struct Syntax {
  std::string_view levels() const { return std::string_view(marks).substr(0, kLevels); }
  char escape() const { return marks[kLevels]; }

  // Where MSH begins.
  size_t start = 0;
  // The delimiter of each level, and then the escape character.
  std::string marks;
};
// What stands for each of those marks in an escape.
constexpr std::string_view kMarkLetters = "FRSTE";

struct Span {
  size_t begin = 0;
  size_t end = 0;
};

bool take_mark(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(1);
  return true;
}

bool take_index(std::string_view& text, size_t& index) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  index = parse_unsigned(digits).value_or(0);
  return index >= 1 && index <= kLargestIndex;
}

bool take_subscript(std::string_view& text, size_t& index) {
  return !take_mark(text, '[') || (take_index(text, index) && take_mark(text, ']'));
}

Result<Path> parse_path(std::string_view text) {
  text = trim(text);
  Path path{to_lower(text.substr(0, 3))};
  text.remove_prefix(path.segment.size());
  bool right = std::ranges::all_of(path.segment, [](unsigned char c) { return std::isalnum(c); }) &&
               take_subscript(text, path.occurrence) && take_mark(text, '-') && take_index(text, path.indexes[0]) &&
               take_subscript(text, path.indexes[1]);
  for (size_t level = 2; right && level < kLevels && take_mark(text, '.'); ++level) {
    right = take_index(text, path.indexes[level]);
  }
  if (right && text.empty()) return path;
  return Error{"expected an HL7 path such as PID-5.1 or OBX[2]-5, with numbers from 1 to 9999"};
}

Result<Syntax> read_syntax(std::string_view message) {
  const size_t start = message.find_first_not_of(" \t\r\n", message.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  const std::string_view head = message.substr(std::min(start, message.size()), 8);
  if (head.size() < 8 || !head.starts_with("MSH"))
    return Error{"the body is not HL7: it does not begin with MSH|^~\\&"};
  Syntax syntax{start, {head[3], head[5], head[4], head[7], head[6]}};
  const auto is_fit = [&](char mark) {
    return std::ispunct(static_cast<unsigned char>(mark)) && std::ranges::count(syntax.marks, mark) == 1;
  };
  if (std::ranges::all_of(syntax.marks, is_fit)) return syntax;
  return Error{"the body is not HL7: MSH is not followed by five different delimiters"};
}

// `seen` becomes the number of segments of that name, if there are too few.
std::optional<Span> find_segment(std::string_view message, const Syntax& syntax, const Path& path, size_t& seen) {
  for (size_t begin = syntax.start; begin < message.size();) {
    const size_t end = std::min(message.find_first_of(kLineEnds, begin), message.size());
    const std::string_view line = message.substr(begin, end - begin);
    const bool is_named = equal_ignoring_case(line.substr(0, line.find(syntax.marks[0])), path.segment);
    if (is_named && ++seen == path.occurrence) return Span{begin, end};
    begin = end + 1;
  }
  return std::nullopt;
}

// Narrows a segment's span to the part that the path names. Returns the delimiters that the message lacks for it.
std::string narrow(std::string_view message, const Syntax& syntax, const Path& path, Span& span) {
  std::string lacking;
  for (size_t level = 0; level < kLevels && path.indexes[level] != 0; ++level) {
    const char mark = syntax.marks[level];
    const auto next_mark = [&] { return std::min(message.substr(0, span.end).find(mark, span.begin), span.end); };
    // A segment's name comes before its first field, except that MSH counts its first delimiter as one.
    size_t to_pass = path.indexes[level] - (level == 0 && path.segment != "msh" ? 0 : 1);
    for (; to_pass > 0 && next_mark() < span.end; --to_pass) span.begin = next_mark() + 1;
    if (to_pass > 0) span.begin = span.end;
    lacking.append(to_pass, mark);
    span.end = next_mark();
  }
  return lacking;
}

std::string unescaped(std::string_view text, const Syntax& syntax) {
  std::string plain;
  while (true) {
    const size_t open = text.find(syntax.escape());
    const size_t close = open == text.npos ? open : text.find(syntax.escape(), open + 1);
    if (close == text.npos) return plain.append(text);
    const std::string_view code = text.substr(open + 1, close - open - 1);
    plain.append(text.substr(0, open));
    if (code.size() == 1 && kMarkLetters.find(code) != code.npos) {
      plain += syntax.marks[kMarkLetters.find(code)];
    } else if (code == "X0D" || code == "X0A") {
      plain += code == "X0D" ? '\r' : '\n';
    } else {
      plain.append(text.substr(open, close + 1 - open));
    }
    text.remove_prefix(close + 1);
  }
}

std::string escaped(std::string_view plain, const Syntax& syntax) {
  std::string text;
  for (const char c : plain) {
    const size_t mark = syntax.marks.find(c);
    if (mark == std::string::npos && c != '\r' && c != '\n') {
      text += c;
      continue;
    }
    const std::string_view code = c == '\r' ? "X0D" : c == '\n' ? "X0A" : kMarkLetters.substr(mark, 1);
    text.append(1, syntax.escape()).append(code).append(1, syntax.escape());
  }
  return text;
}

std::string with_segment(std::string_view message, const Syntax& syntax, const Path& path) {
  const std::string_view rest =
      message.substr(std::min(message.find_first_of(kLineEnds, syntax.start), message.size()));
  const std::string_view line_end = rest.starts_with(kLineEnds) ? kLineEnds : rest.starts_with('\n') ? "\n" : "\r";
  std::string longer(message);
  if (kLineEnds.find(message.back()) == kLineEnds.npos) longer += line_end;
  for (const unsigned char c : path.segment) longer += static_cast<char>(std::toupper(c));
  return longer.append(line_end);
}

}  // namespace

Result<std::optional<std::string>> get_field(std::string_view message, std::string_view path_text) {
  using Text = std::optional<std::string>;
  const Result<Path> path = parse_path(path_text);
  if (!path) return path.error();
  const Result<Syntax> syntax = read_syntax(message);
  if (!syntax) return syntax.error();
  size_t seen = 0;
  std::optional<Span> span = find_segment(message, *syntax, *path, seen);
  if (!span) return Text();
  if (path->names_delimiters()) {
    const std::string_view rest = message.substr(span->begin, span->end - span->begin).substr(3);
    if (rest.empty()) return Text();
    return Text(path->indexes[0] == 1 ? rest.substr(0, 1) : rest.substr(1, rest.find(rest[0], 1) - 1));
  }
  if (!narrow(message, *syntax, *path, *span).empty()) return Text();
  const std::string_view text = message.substr(span->begin, span->end - span->begin);
  return text.find_first_of(syntax->levels()) == text.npos ? Text(unescaped(text, *syntax)) : Text(text);
}

Result<std::string> set_field(std::string_view message, std::string_view path_text, std::string_view value) {
  const Result<Path> path = parse_path(path_text);
  if (!path) return path.error();
  const Result<Syntax> syntax = read_syntax(message);
  if (!syntax) return syntax.error();
  if (path->names_delimiters()) return Error{"MSH-1 and MSH-2 are the delimiters, and cannot be set"};
  size_t seen = 0;
  std::optional<Span> span = find_segment(message, *syntax, *path, seen);
  if (!span) {
    if (seen + 1 < path->occurrence) return Error{"the segment before that one is missing too; add it first"};
    return set_field(with_segment(message, *syntax, *path), path_text, value);
  }
  const std::string lacking = narrow(message, *syntax, *path, *span);
  return std::string(message).replace(span->begin, span->end - span->begin, lacking + escaped(value, *syntax));
}

std::string acknowledgement(std::string_view message, std::string_view code, std::string_view text,
                            std::string_view control_id, WallTime time) {
  if (!read_syntax(message)) message = "MSH|^~\\&";
  const Syntax syntax = *read_syntax(message);
  const Span header{syntax.start, std::min(message.find_first_of(kLineEnds, syntax.start), message.size())};
  // As it is written, with all its repetitions.
  const auto field = [&](size_t number, size_t component = 0) {
    Span span = header;
    narrow(message, syntax, {"msh", 1, {number, component == 0 ? 0U : 1U, component, 0}}, span);
    std::string value(message.substr(span.begin, std::min(span.end - span.begin, kLongestEchoedField)));
    std::erase_if(value, [](unsigned char c) { return c < ' '; });
    return value;
  };
  const auto segment = [&](std::initializer_list<std::string> fields) {
    std::string line;
    for (const std::string& each : fields) line.append(each).append(1, syntax.marks[0]);
    return line.erase(line.find_last_not_of(syntax.marks[0]) + 1).append(1, '\r');
  };
  std::string stamp = format_rfc3339(time).substr(0, 19);
  std::erase_if(stamp, [](unsigned char c) { return !std::isdigit(c); });
  const std::string event = field(9, 2), structure = field(9, 3), processing = field(11), version = field(12);
  std::string type = "ACK";
  if (!event.empty()) type.append(1, syntax.marks[2]).append(event);
  if (!event.empty() && !structure.empty()) type.append(1, syntax.marks[2]).append("ACK");
  return segment({"MSH", field(2), field(5), field(6), field(3), field(4), escaped(stamp + "+0000", syntax), "", type,
                  escaped(control_id, syntax), processing.empty() ? "P" : processing,
                  version.empty() ? escaped("2.5", syntax) : version, "", "", "", "", "", field(18)}) +
         segment({"MSA", std::string(code), field(10), escaped(text, syntax)});
}

}  // namespace safegate::hl7
