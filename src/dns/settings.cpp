#include "dns/settings.hpp"

#include "base/text.hpp"
#include "seine/base/endpoint.hpp"

namespace seine::dns::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::uint16_t dns_port = 53;

void require(bool holds, const std::string& rule) {
  if (!holds) Error(Errc::invalid_option, "option " + rule).raise();
}

void check_numbers(const ResolverOptions& options) {
  require(!options.ndots || (*options.ndots >= 0 && *options.ndots <= 15),
          "ndots must be from 0 to 15");
  require(options.timeout >= 1ms && options.timeout <= 1h, "timeout must be from 1 ms to 1 hour");
  require(options.attempts >= 1 && options.attempts <= 10, "attempts must be from 1 to 10");
  require(options.total_timeout >= 0s, "total_timeout must not be negative");
  require(options.max_ttl >= 0s, "max_ttl must not be negative");
  require(options.min_ttl >= 0s && options.min_ttl <= options.max_ttl,
          "min_ttl must be from zero to max_ttl");
  require(options.negative_ttl >= 0s, "negative_ttl must not be negative");
  require(options.max_in_flight >= 1, "max_in_flight must be at least 1");
}

Address parse_server(const std::string& text) {
  Result<Address> server = Address::parse(text, dns_port);
  if (!server) server = Address::parse(text);
  const std::string subject = "servers has " + quote(text);
  require(server && server->is_ip() && server->port() != 0,
          subject + ", which is not an IP address with an optional port from 1 to 65535");
  require(server->scope() == 0, subject + ", but an IPv6 zone is not supported");
  return *server;
}

/// Empty for the root.
std::string parse_domain(std::string_view text) {
  std::string_view domain = seine::detail::trim(text);
  if (domain == ".") return {};
  if (domain.starts_with('.')) domain.remove_prefix(1);
  const Result<Endpoint> parsed = Endpoint::parse(domain, 0);
  require(parsed && !parsed->host_name().empty(),
          "search_domains has " + quote(text) + ", which is not a domain name");
  std::string name = parsed->host_name();
  if (name.ends_with('.')) name.pop_back();
  return name;
}

}  // namespace

Settings::Settings(const ResolverOptions& given)
    : options(given), uses_system_domains(given.servers.empty() && given.search_domains.empty()) {
  check_numbers(options);
  for (const std::string& server : options.servers) {
    if (!servers.empty()) servers += ',';
    servers += parse_server(server).to_string();
  }
  for (std::string& domain : options.search_domains) domain = parse_domain(domain);
  std::erase(options.search_domains, "");
  if (!uses_system_domains) options.ndots = options.ndots.value_or(1);
}

}  // namespace seine::dns::detail
