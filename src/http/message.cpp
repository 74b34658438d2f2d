#include "seine/http/message.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "seine/buffer/buffer.hpp"
#include "target.hpp"

namespace seine::http {
namespace {

struct Phrase {
  int status;
  std::string_view words;
};

constexpr auto phrases = std::to_array<Phrase>({
    {100, "Continue"},
    {101, "Switching Protocols"},
    {102, "Processing"},
    {103, "Early Hints"},
    {200, "OK"},
    {201, "Created"},
    {202, "Accepted"},
    {203, "Non-Authoritative Information"},
    {204, "No Content"},
    {205, "Reset Content"},
    {206, "Partial Content"},
    {207, "Multi-Status"},
    {300, "Multiple Choices"},
    {301, "Moved Permanently"},
    {302, "Found"},
    {303, "See Other"},
    {304, "Not Modified"},
    {307, "Temporary Redirect"},
    {308, "Permanent Redirect"},
    {400, "Bad Request"},
    {401, "Unauthorized"},
    {402, "Payment Required"},
    {403, "Forbidden"},
    {404, "Not Found"},
    {405, "Method Not Allowed"},
    {406, "Not Acceptable"},
    {407, "Proxy Authentication Required"},
    {408, "Request Timeout"},
    {409, "Conflict"},
    {410, "Gone"},
    {411, "Length Required"},
    {412, "Precondition Failed"},
    {413, "Content Too Large"},
    {414, "URI Too Long"},
    {415, "Unsupported Media Type"},
    {416, "Range Not Satisfiable"},
    {417, "Expectation Failed"},
    {421, "Misdirected Request"},
    {422, "Unprocessable Content"},
    {423, "Locked"},
    {424, "Failed Dependency"},
    {425, "Too Early"},
    {426, "Upgrade Required"},
    {428, "Precondition Required"},
    {429, "Too Many Requests"},
    {431, "Request Header Fields Too Large"},
    {451, "Unavailable For Legal Reasons"},
    {500, "Internal Server Error"},
    {501, "Not Implemented"},
    {502, "Bad Gateway"},
    {503, "Service Unavailable"},
    {504, "Gateway Timeout"},
    {505, "HTTP Version Not Supported"},
    {507, "Insufficient Storage"},
    {511, "Network Authentication Required"},
});

}  // namespace

std::string_view RequestHead::path() const noexcept {
  if (const std::string_view whole = target; whole.starts_with('/')) {
    const bool has_query = detail::flags_any(whole, [](auto lanes) { return lanes == '?'; });
    return has_query ? whole.substr(0, whole.find('?')) : whole;
  }
  const auto [authority, rest] = detail::split_target(target);
  const std::string_view path = rest.substr(0, rest.find('?'));
  return path.empty() && !authority.empty() && method != "CONNECT" ? "/" : path;
}

std::string_view RequestHead::query() const noexcept {
  const std::size_t mark = target.view().find('?');
  return mark == std::string_view::npos ? "" : target.view().substr(mark + 1);
}

std::string_view RequestHead::authority() const noexcept {
  const std::string_view named = detail::split_target(target).authority;
  return named.empty() ? headers.get("host").value_or("") : named;
}

std::string_view reason_phrase(int status) noexcept {
  const auto* found = std::ranges::lower_bound(phrases, status, {}, &Phrase::status);
  return found != phrases.end() && found->status == status ? found->words : "";
}

Response status_response(int status, std::string_view detail) {
  Buffer body;
  body.write(std::to_string(status)).write(" ").write(reason_phrase(status));
  if (!detail.empty()) body.write(": ").write(detail);
  return {.head = {.status = status,
                   .headers = {{"Content-Type", "text/plain; charset=utf-8"},
                               {"X-Content-Type-Options", "nosniff"}}},
          .body = body.write("\n").freeze()};
}

}  // namespace seine::http
