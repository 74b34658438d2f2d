#include "seine/http/rules.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "fields.hpp"
#include "scan.hpp"
#include "seine/base/text.hpp"
#include "seine/http/detail/wire.hpp"
#include "target.hpp"

namespace seine::http {
namespace {

[[noreturn]] void refuse(const std::string& why) { Error(Errc::invalid_argument, why).raise(); }

void require_range(const char* option, std::size_t value, std::size_t least) {
  // So that a head always fits what a `Decoder` holds.
  constexpr std::size_t most = std::size_t{4} << 20;
  if (value >= least && value <= most) return;
  Error(Errc::invalid_option, std::string("option ") + option + " must be from " +
                                  std::to_string(least) + " to " + std::to_string(most))
      .raise();
}

/// An order in which the case of letters does not count.
bool is_name_before(std::string_view left, std::string_view right) noexcept {
  if (left.size() != right.size()) return left.size() < right.size();
  const auto lower = [](char c) { return to_lower(c); };
  return std::ranges::lexicographical_compare(left, right, {}, lower, lower);
}

}  // namespace

void check_request(const RequestHead& head) {
  if (!is_token(head.method)) refuse("the method " + quote(head.method) + " is not a token");
  if (detail::find_control(head.target) < head.target.size() || detail::has_blank(head.target) ||
      !detail::fits_method(head.target, head.method)) {
    refuse("the target " + quote(head.target) + " is not valid for " + quote(head.method));
  }
  int hosts = 0;
  for (const auto [name, value] : head.headers) {
    if (detail::classify(name) != detail::host) continue;
    if (!detail::is_authority(value)) refuse("Host is not a host and a port: " + quote(value));
    ++hosts;
  }
  if (hosts != 1) refuse("a request must have exactly one Host");
}

void check_trailers(const Headers& trailers) {
  if ((detail::HeadersAccess::known(trailers) & detail::head_only) == 0) return;
  for (const Field& field : trailers) {
    if ((detail::classify(field.name) & detail::head_only) != 0) {
      refuse(quote(field.name) + " cannot be a trailer");
    }
  }
}

void check_limits(const Limits& limits) {
  require_range("max_start_line", limits.max_start_line, 16);
  require_range("max_header_bytes", limits.max_header_bytes, 16);
  require_range("max_header_count", limits.max_header_count, 1);
  require_range("max_chunk_extension_bytes", limits.max_chunk_extension_bytes, 0);
}

std::optional<std::uint64_t> declared_length(const Headers& headers, const Bytes* whole) {
  const detail::BodyPlan plan = detail::declared_plan(headers, whole);
  return plan.framing == detail::Framing::sized ? std::optional(plan.length) : std::nullopt;
}

bool usually_has_body(std::string_view method) noexcept {
  return method != "GET" && method != "HEAD" && method != "DELETE" && method != "OPTIONS" &&
         method != "TRACE" && method != "CONNECT";
}

Headers end_to_end_fields(const Headers& fields, const Headers& head) {
  if (fields.empty()) return {};
  std::vector<std::string_view> names = fields.get_list("connection");
  for (const std::string_view name : head.get_list("connection")) names.push_back(name);
  names.insert(names.end(), {"connection", "keep-alive", "te", "transfer-encoding", "upgrade",
                             "proxy-connection", "proxy-authenticate", "proxy-authorization"});
  // The peer chooses the length of both lists.
  std::ranges::sort(names, is_name_before);
  Headers kept;
  for (const auto [name, value] : fields) {
    if (!std::ranges::binary_search(names, name, is_name_before)) kept.add(name, value);
  }
  return kept;
}

}  // namespace seine::http
