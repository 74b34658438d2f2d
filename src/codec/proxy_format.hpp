#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "seine/codec/proxy_header.hpp"

/// The wire format, from HAProxy's proxy-protocol.txt.
namespace seine::detail::proxy {

constexpr std::string_view v1_signature = "PROXY ";
constexpr std::size_t v1_max_size = 107;

constexpr std::string_view v2_signature{"\r\n\r\n\0\r\nQUIT\n", 12};
constexpr std::size_t v2_length_offset = 14;
constexpr std::size_t v2_fixed_size = 16;

// The halves of the two bytes after the signature.
constexpr unsigned command_local = 0;
constexpr unsigned command_proxy = 1;
constexpr unsigned unspecified = 0;
constexpr unsigned family_ipv4 = 1;
constexpr unsigned family_ipv6 = 2;
constexpr unsigned family_unix = 3;
constexpr unsigned transport_stream = 1;
constexpr unsigned transport_datagram = 2;

constexpr std::size_t unix_path_size = 108;

constexpr std::uint8_t tlv_checksum = 0x03;
constexpr std::uint8_t tlv_padding = 0x04;
constexpr std::uint8_t tlv_ssl = 0x20;
constexpr std::size_t max_unique_id_size = 128;

constexpr unsigned ssl_used = 1;
constexpr unsigned ssl_certificate_on_connection = 2;
constexpr unsigned ssl_certificate_in_session = 4;

/// The CRC32c of `header`, with the four bytes at `field_offset` taken as zero.
std::uint32_t checksum(std::string_view header, std::size_t field_offset) noexcept;

/// Consumes the header at the front of `input`, or nothing if that is incomplete or bad.
Result<std::optional<ProxyHeader>> parse(Bytes& input, std::size_t max_size);

}  // namespace seine::detail::proxy
