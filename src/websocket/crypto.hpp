#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace seine::websocket::detail {

std::string to_base64(std::string_view bytes);

/// From a cryptographic generator. Throws if that fails.
void fill_randomly(std::span<std::byte> bytes);

/// A value for `Sec-WebSocket-Key`.
std::string random_key();

/// Whether `key` is 16 bytes in Base64.
bool is_valid_key(std::string_view key) noexcept;

/// The `Sec-WebSocket-Accept` that answers `key`.
std::string accept_for(std::string_view key);

}  // namespace seine::websocket::detail
