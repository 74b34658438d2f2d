// Looking into a PROXY header, and writing one.

#include <algorithm>
#include <array>
#include <string>

#include "codec/proxy_format.hpp"

namespace seine {
namespace {

using namespace detail::proxy;

constexpr std::array<std::uint32_t, 256> crc32c_table = [] {
  constexpr std::uint32_t reflected_polynomial = 0x82f63b78;
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * reflected_polynomial;
    table[byte] = crc;
  }
  return table;
}();

std::optional<std::string_view> find_tlv(const std::vector<ProxyTlv>& tlvs, std::uint8_t type) {
  const auto found = std::ranges::find(tlvs, type, &ProxyTlv::type);
  if (found == tlvs.end()) return std::nullopt;
  return found->value;
}

std::unexpected<Error> inexpressible(const std::string& problem) {
  return failure({Errc::invalid_argument, "cannot encode a PROXY header: " + problem});
}

Result<void> check_addresses(const ProxyHeader& header) {
  if (header.source.has_value() != header.destination.has_value()) {
    return inexpressible("it needs both source and destination, or neither");
  }
  if (!header.source) return {};
  if (header.is_local) return inexpressible("one that is_local has no addresses");
  const Address& source = *header.source;
  const Address& destination = *header.destination;
  const bool are_unix = source.family() == Address::Family::unix_socket &&
                        destination.family() == Address::Family::unix_socket;
  if ((source.is_ip() && destination.is_ip()) || (are_unix && header.version == 2)) return {};
  return inexpressible("version " + std::to_string(header.version) + " has no form for " +
                       source.to_string() + " to " + destination.to_string());
}

Result<void> check_extras(const ProxyHeader& header) {
  const bool has_extras =
      header.is_datagram || header.has_checksum || header.ssl || !header.tlvs.empty();
  if (has_extras && (header.version == 1 || !header.source)) {
    return inexpressible("is_datagram, has_checksum, ssl and tlvs need version 2 and addresses");
  }
  for (const auto& [type, value] : header.tlvs) {
    if (type == tlv_checksum) return inexpressible("set has_checksum in place of a TLV of type 3");
    if (type == tlv_ssl) return inexpressible("set ssl in place of a TLV of type 32");
    if (type == ProxyTlv::unique_id && value.size() > max_unique_id_size) {
      return inexpressible("its unique ID is longer than 128 bytes");
    }
  }
  return {};
}

unsigned family_of(const ProxyHeader& header) {
  if (!header.source->is_ip()) return family_unix;
  const bool are_ipv4 = header.source->family() == Address::Family::ipv4 &&
                        header.destination->family() == Address::Family::ipv4;
  return are_ipv4 ? family_ipv4 : family_ipv6;
}

/// An IP address as `family` has it, and without a scope, which means nothing on another host.
Address in_family(const Address& address, unsigned family) {
  if (family == family_ipv4) return address;
  std::array<std::uint8_t, 16> ip{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::ranges::copy_backward(address.ip(), ip.end());
  return {ip, address.port()};
}

Bytes encode_v1(const ProxyHeader& header) {
  if (!header.source) return Bytes::from_static("PROXY UNKNOWN\r\n");
  const unsigned family = family_of(header);
  Buffer line(v1_max_size);
  line.write(v1_signature).write(family == family_ipv4 ? "TCP4" : "TCP6");
  const std::array ends{&*header.source, &*header.destination};
  for (const Address* end : ends) line.write(" ").write(in_family(*end, family).host());
  for (const Address* end : ends) line.write(" ").write(std::to_string(end->port()));
  return line.write("\r\n").freeze();
}

void write_addresses(Buffer& out, const ProxyHeader& header, unsigned family) {
  const std::array ends{&*header.source, &*header.destination};
  if (family == family_unix) {
    for (const Address* end : ends) {
      std::string path(end->name());
      if (path.starts_with('@')) path[0] = '\0';
      path.resize(unix_path_size);
      out.write(path);
    }
    return;
  }
  for (const Address* end : ends) out.write(std::as_bytes(in_family(*end, family).ip()));
  for (const Address* end : ends) out.write<std::uint16_t>(end->port());
}

/// A length that wraps here also makes the whole header too long, which is checked.
void write_tlv(Buffer& out, std::uint8_t type, std::string_view value) {
  out.write<std::uint8_t>(type).write<std::uint16_t>(static_cast<std::uint16_t>(value.size()));
  out.write(value);
}

void write_ssl(Buffer& out, const ProxySsl& ssl) {
  const unsigned flags = (ssl.used_tls ? ssl_used : 0) |
                         (ssl.certificate_on_connection ? ssl_certificate_on_connection : 0) |
                         (ssl.certificate_in_session ? ssl_certificate_in_session : 0);
  Buffer fields;
  fields.write<std::uint8_t>(static_cast<std::uint8_t>(flags));
  fields.write<std::uint32_t>(ssl.verify_result);
  for (const auto& [type, value] : ssl.tlvs) write_tlv(fields, type, value);
  write_tlv(out, tlv_ssl, fields.view());
}

Result<Bytes> encode_v2(const ProxyHeader& header) {
  // A receiver may refuse the PROXY command without addresses, and HAProxy does.
  const unsigned command = header.source ? command_proxy : command_local;
  Buffer out;
  out.write(v2_signature).write<std::uint8_t>(static_cast<std::uint8_t>(2 << 4 | command));
  if (!header.source) return out.write_zeros(v2_fixed_size - out.size()).freeze();

  const unsigned family = family_of(header);
  const unsigned transport = header.is_datagram ? transport_datagram : transport_stream;
  out.write<std::uint8_t>(static_cast<std::uint8_t>(family << 4 | transport)).write_zeros(2);
  write_addresses(out, header, family);
  for (const auto& [type, value] : header.tlvs) write_tlv(out, type, value);
  if (header.ssl) write_ssl(out, *header.ssl);
  if (header.has_checksum) write_tlv(out, tlv_checksum, {"\0\0\0\0", 4});

  const std::size_t length = out.size() - v2_fixed_size;
  if (length > UINT16_MAX) return inexpressible("its addresses and TLVs pass 65535 bytes");
  out.set<std::uint16_t>(v2_length_offset, static_cast<std::uint16_t>(length));
  if (header.has_checksum) {
    const std::size_t field = out.size() - 4;
    out.set<std::uint32_t>(field, checksum(out.view(), field));
  }
  return out.freeze();
}

}  // namespace

std::uint32_t detail::proxy::checksum(std::string_view header, std::size_t field_offset) noexcept {
  std::uint32_t crc = UINT32_MAX;
  for (std::size_t i = 0; i < header.size(); ++i) {
    const bool in_field = i >= field_offset && i < field_offset + 4;
    const unsigned byte = in_field ? 0U : static_cast<unsigned char>(header[i]);
    crc = crc >> 8 ^ crc32c_table[(crc ^ byte) & 0xff];
  }
  return ~crc;
}

std::optional<std::string_view> ProxySsl::find(std::uint8_t type) const noexcept {
  return find_tlv(tlvs, type);
}

std::optional<std::string_view> ProxyHeader::find(std::uint8_t type) const noexcept {
  return find_tlv(tlvs, type);
}

Result<Bytes> ProxyHeader::encode() const {
  if (version != 1 && version != 2) {
    return inexpressible("its version is " + std::to_string(version) + " but must be 1 or 2");
  }
  Result<void> valid = check_addresses(*this);
  if (valid) valid = check_extras(*this);
  if (!valid) return failure(valid.error());
  if (version == 1) return encode_v1(*this);
  return encode_v2(*this);
}

}  // namespace seine
