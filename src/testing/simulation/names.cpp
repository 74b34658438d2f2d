#include "testing/simulation/names.hpp"

#include <algorithm>

#include "base/ip.hpp"
#include "base/text.hpp"
#include "seine/base/endpoint.hpp"

namespace seine::detail::simulation {
namespace {

std::string without_last_dot(std::string name) {
  if (name.ends_with('.')) name.pop_back();
  return name;
}

}  // namespace

Names::Names(Network& network) : network_(network) {
  set("localhost", {Address::parse("127.0.0.1", 0).value()});
}

std::string Names::canonical(std::string_view name) {
  const Result<Endpoint> parsed = Endpoint::parse(name, 0);
  if (!parsed) parsed.error().raise();
  if (parsed->host_name().empty()) {
    Error(Errc::invalid_address, quote(name) + " is an address and not a host name").raise();
  }
  return without_last_dot(parsed->host_name());
}

void Names::set(std::string_view name, std::vector<Address> addresses) {
  if (!std::ranges::all_of(addresses, &Address::is_ip)) {
    Error(Errc::invalid_address, "a name can stand only for IP addresses").raise();
  }
  addresses_[canonical(name)] = std::move(addresses);
}

Duration Names::delay() noexcept {
  const Duration trip =
      network_.random.between(2 * network_.options.latency, network_.round_trip());
  return trip + network_.lateness();
}

Result<std::vector<Address>> Names::resolve(std::string_view asker, const std::string& name,
                                            std::uint16_t port) {
  Result<std::vector<Address>> found = look_up(name, port);
  network_.timeline.record(
      asker, "resolves " + name + ": " + (found ? found->front().host() : found.error().message()));
  return found;
}

Result<std::vector<Address>> Names::look_up(const std::string& name, std::uint16_t port) {
  if (const Result<Address> numeric = Address::parse(name, port)) return std::vector{*numeric};
  if (network_.random.chance(network_.faults.failed_lookups)) return failure(Errc::resolve_failed);
  const auto found = addresses_.find(without_last_dot(to_lower(name)));
  if (found == addresses_.end() || found->second.empty()) return failure(Errc::unknown_host);
  std::vector<Address> addresses;
  for (const Address& address : found->second) addresses.push_back(with_port(address, port));
  return addresses;
}

}  // namespace seine::detail::simulation
