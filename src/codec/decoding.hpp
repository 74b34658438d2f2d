#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "seine/channel/context.hpp"

namespace seine::detail {

/// At the end of the input: whether the peer ended it, and not a failure or a close on this side.
inline bool peer_finished(const Context& ctx) {
  const std::optional<Error> reason = ctx.channel().close_reason();
  return reason ? *reason == Errc::end_of_stream : !ctx.is_closing();
}

/// Drops as many of `count` bytes as `input` has, and takes those off `count`.
inline void skip_some(Bytes& input, std::uint64_t& count) {
  const auto present = static_cast<std::size_t>(std::min<std::uint64_t>(count, input.size()));
  count -= present;
  input.skip(present);
}

}  // namespace seine::detail
