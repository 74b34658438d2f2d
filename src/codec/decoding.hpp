#pragma once

#include <algorithm>
#include <cstdint>

#include "seine/channel/context.hpp"

namespace seine::detail {

/// The exception being handled, which a decoder threw, as `Errc::decoder_error`. Want of
/// memory is no fault of the input, and keeps its code.
inline Error current_decoder_error() {
  const Error cause = Error::from_current_exception();
  const bool stays = cause == Errc::decoder_error || cause == std::errc::not_enough_memory;
  return stays ? cause : Error(Errc::decoder_error, cause);
}

/// As any throw, it goes to the decoder's own `exception_caught` first.
[[gnu::cold]] inline void raise_at(Context& ctx, const Error& error) {
  if (ctx.is_removed()) return ctx.fire_exception_caught(error);
  ctx.guard([&] { error.raise(); })();
}

/// A count for `skip_some` that no stream reaches.
constexpr std::uint64_t all_input = UINT64_MAX;

/// Drops as many of `count` bytes as `input` has, and takes those off `count`.
inline void skip_some(Bytes& input, std::uint64_t& count) {
  const auto present = static_cast<std::size_t>(std::min<std::uint64_t>(count, input.size()));
  count -= present;
  input.skip(present);
}

}  // namespace seine::detail
