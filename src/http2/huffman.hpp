#pragma once

#include <cstddef>
#include <string_view>

#include "seine/buffer/buffer.hpp"

namespace seine::http2::detail {

/// The size of `text` in HPACK's Huffman code, or its own size if the code would not shorten it.
std::size_t huffman_size(std::string_view text) noexcept;

/// Only for a text that it shortens.
void write_huffman(Buffer& out, std::string_view text);

}  // namespace seine::http2::detail
