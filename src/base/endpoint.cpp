#include "seine/base/endpoint.hpp"

#include <algorithm>

#include "base/host_and_port.hpp"
#include "base/text.hpp"

namespace seine {
namespace {

/// Refuses what could not be a name, so that it never goes to a resolver or into a query.
Result<void> check_host_name(std::string_view host) {
  constexpr std::size_t longest = 253;
  const auto invalid = [](const char* problem) {
    return failure({Errc::invalid_address, problem});
  };
  const auto is_digit_or_dot = [](char c) { return (c >= '0' && c <= '9') || c == '.'; };
  const auto is_allowed = [&](char c) {
    return is_digit_or_dot(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
           c == '_';
  };
  if (host.empty()) return invalid("the host is empty");
  if (host.size() > longest + (host.ends_with('.') ? 1 : 0)) {
    return invalid("the host name is longer than 253 characters");
  }
  if (std::ranges::all_of(host, is_digit_or_dot)) return invalid("the host is not an IPv4 address");
  if (host.contains(':')) {
    return invalid("the host is not an IPv6 address; a port or a scheme does not belong in it");
  }
  if (!std::ranges::all_of(host, is_allowed)) {
    return invalid("a host name may have only letters, digits, hyphens, underscores and dots");
  }
  if (host.starts_with('.') || host.contains("..")) return invalid("the host has a stray dot");
  return {};
}

}  // namespace

Result<Endpoint> Endpoint::parse(std::string_view host, std::uint16_t port) {
  if (const Result<Address> address = Address::parse(host, port)) return *address;
  host = detail::trim(host);
  if (const Result<void> valid = check_host_name(host); !valid) {
    return failure(valid.error().with_context(quote(host)));
  }
  Endpoint endpoint;
  endpoint.host_name_ = to_lower(host);
  endpoint.port_ = port;
  return endpoint;
}

Result<Endpoint> Endpoint::parse(std::string_view text) {
  text = detail::trim(text);
  if (detail::has_scheme(text)) return Address::parse(text);
  const Result<detail::HostAndPort> parts = detail::split_port(text);
  return parts ? parse(parts->host, parts->port) : failure(parts.error());
}

std::string Endpoint::to_string() const {
  return host_name_.empty() ? address_.to_string() : host_name_ + ':' + std::to_string(port_);
}

}  // namespace seine
