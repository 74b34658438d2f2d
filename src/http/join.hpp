#pragma once

#include <utility>

#include "seine/buffer/buffer.hpp"

namespace seine::http::detail {

/// The first piece is not copied, and later ones grow the same memory.
inline void append(Bytes& whole, Bytes piece) {
  whole = whole.empty() ? std::move(piece)
                        : Buffer(std::move(whole), piece.size()).write(piece).freeze();
}

}  // namespace seine::http::detail
