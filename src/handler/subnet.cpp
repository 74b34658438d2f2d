#include "seine/handler/subnet.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

#include "base/text.hpp"

namespace seine {
namespace {

using Octets = std::array<std::uint8_t, 16>;

/// What comes before the IPv4 address in a mapped one; see RFC 4291, section 2.5.5.2.
constexpr std::array<std::uint8_t, 12> mapped_start{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr unsigned mapped_bits = 96;

std::span<const std::uint8_t> unmapped(const Address& address) noexcept {
  const std::span<const std::uint8_t> ip = address.ip();
  const bool is_mapped = ip.size() == 16 && std::ranges::equal(ip.first(12), mapped_start);
  return is_mapped ? ip.last(4) : ip;
}

Octets first_bits(std::span<const std::uint8_t> ip, unsigned count) noexcept {
  Octets kept{};
  std::copy_n(ip.begin(), count / 8, kept.begin());
  if (count % 8 != 0) {
    kept[count / 8] = static_cast<std::uint8_t>(ip[count / 8] & (0xff00U >> (count % 8)));
  }
  return kept;
}

std::optional<unsigned> parse_length(std::string_view text) {
  unsigned length = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, length);
  return error == std::errc{} && end == last ? std::optional(length) : std::nullopt;
}

std::optional<unsigned> parse_netmask(std::string_view text) {
  const Result<Address> mask = Address::parse(text, 0);
  if (!mask || mask->family() != Address::Family::ipv4) return std::nullopt;
  std::uint32_t bits = 0;
  for (const std::uint8_t octet : mask->ip()) bits = bits << 8 | octet;
  if (std::countl_one(bits) != std::popcount(bits)) return std::nullopt;
  return static_cast<unsigned>(std::popcount(bits));
}

}  // namespace

Result<Subnet> Subnet::parse(std::string_view text) {
  const auto invalid = [text](std::string_view problem) {
    return failure({Errc::invalid_address, "subnet " + quote(text) + ' ' + std::string(problem)});
  };
  // Ignoring the zone would make the subnet wider than was meant.
  if (text.contains('%')) return invalid("cannot have a zone");
  const std::size_t slash = text.find('/');
  const Result<Address> address = Address::parse(text.substr(0, slash), 0);
  if (!address) return invalid("does not start with a whole IP address, as 10.0.0.0/8 does");
  if (slash == std::string_view::npos) return Subnet(*address, 32, 128);

  const std::string_view suffix = detail::trim(text.substr(slash + 1));
  std::optional<unsigned> prefix = parse_length(suffix);
  if (address->family() == Address::Family::ipv4) {
    if (!prefix) prefix = parse_netmask(suffix);
    if (prefix && *prefix <= 32) return Subnet(*address, *prefix, 0);
    return invalid("needs a prefix from 0 to 32, or a mask such as 255.255.0.0");
  }
  if (!prefix || *prefix > 128) return invalid("needs a prefix from 0 to 128");
  if (unmapped(*address).size() == 16) return Subnet(*address, 0, *prefix);
  if (*prefix < mapped_bits) return invalid("is IPv4-mapped, and needs a prefix from 96 to 128");
  return Subnet(*address, *prefix - mapped_bits, 0);
}

Subnet::Subnet(const Address& address, unsigned ipv4_prefix, unsigned ipv6_prefix) {
  const std::span<const std::uint8_t> ip = unmapped(address);
  is_ipv4_ = ip.size() == 4;
  const unsigned prefix = is_ipv4_ ? ipv4_prefix : ipv6_prefix;
  if (ip.empty() || prefix > 8 * ip.size()) {
    Error(Errc::invalid_argument,
          address.to_string() + " has no subnet with a prefix of " + std::to_string(prefix))
        .raise();
  }
  prefix_ = static_cast<std::uint8_t>(prefix);
  network_ = first_bits(ip, prefix);
}

bool Subnet::contains(const Address& address) const noexcept {
  const std::span<const std::uint8_t> ip = unmapped(address);
  return ip.size() == (is_ipv4_ ? 4U : 16U) && first_bits(ip, prefix_) == network_;
}

std::string Subnet::to_string() const {
  const std::array<std::uint8_t, 4> ipv4{network_[0], network_[1], network_[2], network_[3]};
  return (is_ipv4_ ? Address(ipv4, 0) : Address(network_, 0)).host() + '/' +
         std::to_string(prefix_);
}

}  // namespace seine
