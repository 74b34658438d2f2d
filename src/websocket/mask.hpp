#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace seine::websocket::detail {

using MaskKey = std::array<std::byte, 4>;

/// Copies `from` to `to`, masked or unmasked. Gives the key for the bytes that follow.
MaskKey copy_masked(std::span<const std::byte> from, std::byte* to, MaskKey key) noexcept;

/// A key that nobody can predict from earlier ones.
MaskKey random_mask_key();

}  // namespace seine::websocket::detail
