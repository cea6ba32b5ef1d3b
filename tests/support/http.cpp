#include "support/http.h"

#include <strings.h>

namespace safegate::test {
namespace {

std::string joined_values(const Headers& headers, std::string_view name) {
  std::string joined;
  const char* separator = "";
  for (const std::string& value : header_values(headers, name)) joined += std::exchange(separator, ", ") + value;
  return joined;
}

std::string header_lines(const Headers& headers) {
  std::string lines;
  for (const Header& header : headers) lines += header.first + ": " + header.second + "\r\n";
  return lines;
}

std::string length_line(const Headers& headers, const std::string& body) {
  for (const char* framing : {"Content-Length", "Transfer-Encoding"}) {
    if (!header_values(headers, framing).empty()) return "";
  }
  return "Content-Length: " + std::to_string(body.size()) + "\r\n";
}

bool take_bytes(Stream& stream, size_t size, std::string& out) {
  while (stream.buffer.size() < size) {
    if (!stream.receive()) return false;
  }
  out.append(stream.buffer, 0, size);
  stream.buffer.erase(0, size);
  return true;
}

bool take_through(Stream& stream, std::string_view end, std::string& out) {
  while (stream.buffer.find(end) == std::string::npos) {
    if (!stream.receive()) return false;
  }
  return take_bytes(stream, stream.buffer.find(end) + end.size(), out);
}

Headers parse_header_lines(const std::string& head) {
  Headers headers;
  for (size_t start = head.find("\r\n") + 2; start + 2 < head.size();) {
    const size_t end = head.find("\r\n", start);
    const std::string line = head.substr(start, end - start);
    const size_t colon = line.find(':');
    const size_t value = line.find_first_not_of(" \t", colon + 1);
    headers.emplace_back(line.substr(0, colon), value == std::string::npos ? "" : line.substr(value));
    start = end + 2;
  }
  return headers;
}

bool take_body(Stream& stream, const Headers& headers, std::string& body) {
  if (joined_values(headers, "Transfer-Encoding") != "chunked") {
    return take_bytes(stream, std::strtoull(joined_values(headers, "Content-Length").c_str(), nullptr, 10), body);
  }
  for (;;) {
    std::string line;
    if (!take_through(stream, "\r\n", line)) return false;
    const size_t size = std::strtoull(line.c_str(), nullptr, 16);
    if (!take_bytes(stream, size, body) || !take_through(stream, "\r\n", line)) return false;
    if (size == 0) return true;
  }
}

}  // namespace

std::vector<std::string> header_values(const Headers& headers, std::string_view name) {
  std::vector<std::string> values;
  for (const Header& header : headers) {
    if (header.first.size() == name.size() && ::strncasecmp(header.first.data(), name.data(), name.size()) == 0) {
      values.push_back(header.second);
    }
  }
  return values;
}

std::string Request::header(std::string_view name) const { return joined_values(headers, name); }

std::string Request::bytes() const {
  return method + " " + path + " HTTP/1.1\r\n" + (has("Host") ? "" : "Host: gateway.test\r\n") + header_lines(headers) +
         (body.empty() && method == "GET" ? "" : length_line(headers, body)) + "\r\n" + body;
}

std::string Response::header(std::string_view name) const { return joined_values(headers, name); }

std::string Response::bytes() const {
  return "HTTP/1.1 " + std::to_string(status) + " Status\r\n" + header_lines(headers) +
         (status == 204 ? "" : length_line(headers, body)) + "\r\n" + body;
}

std::optional<Request> read_request(Stream& stream) {
  Request request;
  if (!take_through(stream, "\r\n\r\n", request.head)) return std::nullopt;
  const std::string line = request.head.substr(0, request.head.find("\r\n"));
  const size_t space = line.find(' ');
  request.method = line.substr(0, space);
  request.path = line.substr(space + 1, line.rfind(' ') - space - 1);
  request.headers = parse_header_lines(request.head);
  if (!take_body(stream, request.headers, request.body)) return std::nullopt;
  return request;
}

Response read_response(Stream& stream, bool to_head_request) {
  std::string head;
  if (!take_through(stream, "\r\n\r\n", head) || !head.starts_with("HTTP/1.")) return {};
  Response response{.status = std::atoi(head.c_str() + head.find(' ') + 1), .headers = parse_header_lines(head)};
  const bool has_body = !to_head_request && response.status >= 200 && response.status != 204;
  if (has_body && !take_body(stream, response.headers, response.body)) return {};
  return response;
}

Response Client::exchange(const Request& request) {
  send(request.bytes());
  return read_response(*this, request.method == "HEAD");
}

Response Client::exchange_raw(std::string_view bytes) {
  send(bytes);
  return read();
}

}  // namespace safegate::test
