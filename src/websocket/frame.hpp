#pragma once

#include <cstddef>
#include <cstdint>

namespace seine::websocket::detail {

enum class Side : std::uint8_t { server, client };

enum class Opcode : std::uint8_t {
  continuation = 0,
  text = 1,
  binary = 2,
  close = 8,
  ping = 9,
  pong = 10,
};

// A frame's first byte.
constexpr std::uint8_t final_bit = 0x80;
constexpr std::uint8_t compressed_bit = 0x40;
constexpr std::uint8_t reserved_bits = 0x30;
constexpr std::uint8_t opcode_bits = 0x0f;

// Its second byte.
constexpr std::uint8_t masked_bit = 0x80;
constexpr std::uint8_t length_bits = 0x7f;
constexpr std::uint8_t length_in_16_bits = 126;
constexpr std::uint8_t length_in_64_bits = 127;

constexpr std::size_t max_control_size = 125;

constexpr bool is_control(Opcode opcode) noexcept { return opcode >= Opcode::close; }

/// Whether a Close frame may carry `code`, by RFC 6455 and IANA's registry.
constexpr bool is_wire_code(std::uint16_t code) noexcept {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
         (code >= 3000 && code <= 4999);
}

}  // namespace seine::websocket::detail
