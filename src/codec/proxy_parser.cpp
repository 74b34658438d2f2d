#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "base/text.hpp"
#include "codec/proxy_format.hpp"

namespace seine::detail::proxy {
namespace {

std::unexpected<Error> malformed(const std::string& problem) {
  return failure({Errc::malformed_input, "malformed PROXY header: " + problem});
}

Result<Address> parse_v1_address(bool ipv4, std::string_view host, std::string_view port_text) {
  std::uint16_t port = 0;
  std::from_chars(port_text.data(), port_text.data() + port_text.size(), port);
  if (std::to_string(port) != port_text) {
    return malformed(quote(port_text) + " is not a port from 0 to 65535 without leading zeros");
  }
  // `Address::parse` also takes brackets, zones and a last dot, which the protocol forbids.
  if (host.find_first_not_of("0123456789abcdefABCDEF:.") == std::string_view::npos &&
      !host.ends_with('.') && host.contains(':') != ipv4) {
    if (Result<Address> address = Address::parse(host, port)) return address;
  }
  return malformed(quote(host) + " is not an " + (ipv4 ? "IPv4" : "IPv6") + " address");
}

Result<ProxyHeader> parse_v1(std::string_view line) {
  if (!line.ends_with("\r\n")) return malformed("the line ends with LF alone, not CRLF");
  std::string_view rest = line.substr(v1_signature.size(), line.size() - v1_signature.size() - 2);
  const bool has_five_fields = std::ranges::count(rest, ' ') == 4;
  std::array<std::string_view, 5> fields;
  for (std::string_view& field : fields) {
    field = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(rest.size(), field.size() + 1));
  }

  if (fields[0] == "UNKNOWN") return ProxyHeader{.version = 1};
  const bool ipv4 = fields[0] == "TCP4";
  if (!ipv4 && fields[0] != "TCP6") {
    return malformed("the protocol is " + quote(fields[0]) + ", not TCP4, TCP6 or UNKNOWN");
  }
  if (!has_five_fields) {
    return malformed(quote(line) + " needs two addresses and two ports, with one space between");
  }
  const Result<Address> source = parse_v1_address(ipv4, fields[1], fields[3]);
  if (!source) return failure(source.error());
  const Result<Address> destination = parse_v1_address(ipv4, fields[2], fields[4]);
  if (!destination) return failure(destination.error());
  return ProxyHeader{.version = 1, .source = *source, .destination = *destination};
}

template <std::size_t Size>
void read_ip_addresses(Bytes& block, ProxyHeader& header) {
  std::array<std::array<std::uint8_t, Size>, 2> ips{};
  for (auto& ip : ips) std::ranges::generate(ip, [&] { return block.read<std::uint8_t>(); });
  header.source = Address(ips[0], block.read<std::uint16_t>());
  header.destination = Address(ips[1], block.read<std::uint16_t>());
}

Result<Address> unix_address(std::string_view field) {
  const std::string_view used = field.substr(0, field.find_last_not_of('\0') + 1);
  if (used.starts_with('\0')) return Address::unix_socket('@' + std::string(used.substr(1)));
  const std::string path(used.substr(0, used.find('\0')));
  // To `Address`, a leading `@` would mean the abstract namespace.
  return Address::unix_socket(path.starts_with('@') ? "./" + path : path);
}

Result<void> read_addresses(unsigned family, Bytes& block, ProxyHeader& header) {
  const std::size_t needed = family == family_ipv4   ? 12
                             : family == family_ipv6 ? 36
                                                     : 2 * unix_path_size;
  if (block.size() < needed) {
    return malformed("its addresses need " + std::to_string(needed) + " bytes, but its length is " +
                     std::to_string(block.size()));
  }
  if (family == family_ipv4) {
    read_ip_addresses<4>(block, header);
  } else if (family == family_ipv6) {
    read_ip_addresses<16>(block, header);
  } else {
    for (std::optional<Address>* end : {&header.source, &header.destination}) {
      const Result<Address> address = unix_address(block.take(unix_path_size).view());
      if (!address) return malformed(address.error().message());
      *end = *address;
    }
  }
  return {};
}

/// Calls `visit(type, value)` for each TLV but padding, until one fails.
template <class Visit>
Result<void> for_each_tlv(Bytes block, Visit visit) {
  while (!block.empty()) {
    const auto type = block.read<std::uint8_t>();
    if (block.size() < 2 || block.size() - 2 < block.peek<std::uint16_t>()) {
      return malformed("a TLV of type " + std::to_string(type) + " is cut short");
    }
    Bytes value = block.take(block.read<std::uint16_t>());
    if (type == tlv_padding) continue;
    if (Result<void> visited = visit(type, std::move(value)); !visited) return visited;
  }
  return {};
}

Result<void> read_ssl(Bytes value, ProxyHeader& header) {
  if (header.ssl) return malformed("it has two SSL TLVs");
  if (value.size() < 5) return malformed("its SSL TLV is shorter than 5 bytes");
  const unsigned flags = value.read<std::uint8_t>();
  header.ssl = ProxySsl{.used_tls = (flags & ssl_used) != 0,
                        .certificate_on_connection = (flags & ssl_certificate_on_connection) != 0,
                        .certificate_in_session = (flags & ssl_certificate_in_session) != 0,
                        .verify_result = value.read<std::uint32_t>()};
  return for_each_tlv(std::move(value), [&](std::uint8_t type, Bytes inner) {
    header.ssl->tlvs.push_back({.type = type, .value = std::string(inner.view())});
    return Result<void>();
  });
}

Result<void> check_checksum(const Bytes& value, const Bytes& whole, ProxyHeader& header) {
  // Each one costs a pass over the header.
  if (std::exchange(header.has_checksum, true)) return malformed("it has two CRC32c TLVs");
  if (value.size() != 4) return malformed("its CRC32c TLV is not 4 bytes long");
  const auto offset = static_cast<std::size_t>(value.data() - whole.data());
  if (value.peek<std::uint32_t>() == checksum(whole.view(), offset)) return {};
  return malformed("its CRC32c does not match its contents");
}

Result<void> read_tlvs(Bytes block, const Bytes& whole, ProxyHeader& header) {
  return for_each_tlv(std::move(block), [&](std::uint8_t type, Bytes value) -> Result<void> {
    if (type == tlv_checksum) return check_checksum(value, whole, header);
    if (type == tlv_ssl) return read_ssl(std::move(value), header);
    if (type == ProxyTlv::unique_id && value.size() > max_unique_id_size) {
      return malformed("its unique ID is longer than 128 bytes");
    }
    header.tlvs.push_back({.type = type, .value = std::string(value.view())});
    return {};
  });
}

/// The halves of the two bytes after the signature.
struct V2Kind {
  explicit V2Kind(const Bytes& input) {
    const unsigned both = input.peek<std::uint16_t>(v2_signature.size());
    version = both >> 12;
    command = both >> 8 & 15;
    family = both >> 4 & 15;
    transport = both & 15;
  }

  unsigned version;
  unsigned command;
  unsigned family;
  unsigned transport;
};

Result<ProxyHeader> parse_v2(const Bytes& whole) {
  const V2Kind kind(whole);
  ProxyHeader header{.is_local = kind.command == command_local};
  // Nothing says how long such a header's addresses are, so its TLVs cannot be found.
  if (header.is_local || kind.family == unspecified || kind.transport == unspecified) return header;
  header.is_datagram = kind.transport == transport_datagram;

  Bytes block = whole.slice(v2_fixed_size, whole.size() - v2_fixed_size);
  Result<void> outcome = read_addresses(kind.family, block, header);
  if (outcome) outcome = read_tlvs(std::move(block), whole, header);
  if (!outcome) return failure(outcome.error());
  return header;
}

// Each gives the size of the header, or zero until that is known.

Result<std::size_t> measure_v1(std::string_view text) {
  const std::size_t feed = text.substr(0, v1_max_size).find('\n');
  if (feed != std::string_view::npos) return feed + 1;
  if (text.size() < v1_max_size) return 0;
  return malformed("the line does not end within version 1's 107 bytes");
}

Result<std::size_t> measure_v2(const Bytes& input, std::size_t max_size) {
  if (input.size() < v2_fixed_size) return 0;
  const auto unknown = [](const std::string& field, unsigned value) {
    return malformed(field + ' ' + std::to_string(value) + " is unknown");
  };
  const V2Kind kind(input);
  if (kind.version != 2) return unknown("binary version", kind.version);
  if (kind.command > command_proxy) return unknown("command", kind.command);
  if (kind.command == command_proxy) {
    if (kind.family > family_unix) return unknown("address family", kind.family);
    if (kind.transport > transport_datagram) return unknown("transport", kind.transport);
  }
  const std::size_t size = v2_fixed_size + input.peek<std::uint16_t>(v2_length_offset);
  if (size <= max_size) return size;
  return failure({Errc::frame_too_long, "PROXY header too long: " + std::to_string(size) +
                                            " bytes, where option max_size is " +
                                            std::to_string(max_size)});
}

}  // namespace

Result<std::optional<ProxyHeader>> parse(Bytes& input, std::size_t max_size) {
  const std::string_view text = input.view();
  const auto may_begin_with = [text](std::string_view signature) {
    return signature.starts_with(text.substr(0, signature.size()));
  };
  const bool is_v1 = may_begin_with(v1_signature);
  if (!is_v1 && !may_begin_with(v2_signature)) {
    return failure({Errc::malformed_input,
                    "the connection begins with " + quote(text.substr(0, v2_signature.size())) +
                        ": this is not a PROXY header; is the proxy configured to send one?"});
  }
  const Result<std::size_t> size = is_v1 ? measure_v1(text) : measure_v2(input, max_size);
  if (!size) return failure(size.error());
  if (*size == 0 || *size > input.size()) return std::nullopt;

  Result<ProxyHeader> header =
      is_v1 ? parse_v1(text.substr(0, *size)) : parse_v2(input.slice(0, *size));
  if (!header) return failure(header.error());
  input.skip(*size);
  return std::move(*header);
}

}  // namespace seine::detail::proxy
