#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "seine/channel/channel.hpp"

#pragma GCC visibility push(default)

namespace seine {

/// An extra field of a version 2 PROXY header. A plain value. Any thread.
///
///     header.tlvs.push_back({ProxyTlv::authority, "example.com"});
struct ProxyTlv {
  static constexpr std::uint8_t alpn = 0x01;       ///< The protocol that the client chose by ALPN.
  static constexpr std::uint8_t authority = 0x02;  ///< The host name that it asked for, as by SNI.
  static constexpr std::uint8_t unique_id = 0x05;  ///< The proxy's own id of the connection.
  static constexpr std::uint8_t network_namespace = 0x30;  ///< The name of that namespace.
  /// The types within `ProxySsl`. Their values are text.
  ///@{
  static constexpr std::uint8_t ssl_version = 0x21;
  static constexpr std::uint8_t ssl_common_name = 0x22;
  static constexpr std::uint8_t ssl_cipher = 0x23;
  static constexpr std::uint8_t ssl_signature_algorithm = 0x24;
  static constexpr std::uint8_t ssl_key_algorithm = 0x25;
  ///@}

  /// One of those above, or any other. Applications may use 0xE0 to 0xEF.
  std::uint8_t type = 0;
  /// Any bytes, some of which the client may have chosen.
  std::string value = {};

  bool operator==(const ProxyTlv&) const = default;
};

/// What a proxy says about the TLS between it and the client. A plain value. Any thread.
///
///     if (header.ssl && header.ssl->has_verified_certificate()) {
///       user = header.ssl->find(ProxyTlv::ssl_common_name);
///     }
struct ProxySsl {
  /// Whether the client connected over TLS.
  bool used_tls = true;
  /// Whether the client presented a certificate on this connection.
  bool certificate_on_connection = false;
  /// Whether it did on any connection of its TLS session.
  bool certificate_in_session = false;
  /// Zero for success. HAProxy also sends zero if there was no certificate.
  std::uint32_t verify_result = 1;
  /// The details, such as `ProxyTlv::ssl_cipher`, in order.
  std::vector<ProxyTlv> tlvs = {};

  /// Whether the client presented a certificate, and the proxy found it good.
  [[nodiscard]] bool has_verified_certificate() const noexcept {
    return used_tls && (certificate_on_connection || certificate_in_session) && verify_result == 0;
  }

  /// The value of the first TLV of `type`.
  [[nodiscard]] std::optional<std::string_view> find(std::uint8_t type) const noexcept;

  bool operator==(const ProxySsl&) const = default;
};

/// What a proxy says about the connection that it relays. `ProxyProtocolDecoder` fires it as a user
/// event.
///
///     if (const auto* header = event.get_if<ProxyHeader>()) greet(ctx, header->source);
///
/// A plain value. Any thread.
struct ProxyHeader {
  /// 1 for text, 2 for binary.
  int version = 2;
  /// The client, and the address that it connected to. Both are absent if the proxy does not know
  /// them, or if `is_local`. Then the channel's own addresses apply.
  ///@{
  std::optional<Address> source = {};
  std::optional<Address> destination = {};
  ///@}
  /// `LOCAL`: the proxy made this connection for itself, as for a health check. Some proxies also
  /// say so of a client whose address they cannot give, so it is no ground for trust.
  bool is_local = false;

  // Only version 2 has the rest, and only with addresses.

  /// The client used UDP or a Unix datagram socket.
  bool is_datagram = false;
  /// The header has a CRC32c, which the decoder checks and `encode` computes.
  bool has_checksum = false;
  /// What the proxy says of the client's TLS, if anything.
  std::optional<ProxySsl> ssl = {};
  /// All other TLVs but padding, in order.
  std::vector<ProxyTlv> tlvs = {};

  /// The value of the first TLV of `type`.
  [[nodiscard]] std::optional<std::string_view> find(std::uint8_t type) const noexcept;

  /// Its form on the wire, or `Errc::invalid_argument` if its version cannot express it. An IPv4
  /// address beside an IPv6 one is mapped to IPv6. A header without addresses is written as
  /// `UNKNOWN` in version 1, and as `LOCAL` in version 2.
  [[nodiscard]] Result<Bytes> encode() const;

  bool operator==(const ProxyHeader&) const = default;
};

/// Where `ProxyProtocolDecoder` keeps a channel's header, from just before the event.
inline constexpr AttributeKey<ProxyHeader> proxy_header_key;

/// The source in `channel`'s PROXY header, or without one its remote address. Loop-only.
[[nodiscard]] Address client_address(const Channel& channel);

}  // namespace seine

#pragma GCC visibility pop
