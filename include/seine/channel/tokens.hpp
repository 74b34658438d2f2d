#pragma once

#include <utility>

#include "seine/channel/detail/channel_state.hpp"

namespace seine {

namespace detail {

/// Each takes over a reference to the channel.
void end_pause(ChannelState* channel) noexcept;
void end_hold(ChannelState* channel) noexcept;

template <void (*End)(ChannelState*) noexcept>
class [[nodiscard]] ChannelToken {
 public:
  ChannelToken() noexcept = default;
  explicit ChannelToken(ChannelState& channel) noexcept : channel_(&channel) { channel.retain(); }
  ChannelToken(ChannelToken&& other) noexcept : channel_(std::exchange(other.channel_, nullptr)) {}

  ChannelToken& operator=(ChannelToken&& other) noexcept {
    ChannelToken replaced(std::move(other));
    std::swap(channel_, replaced.channel_);
    return *this;
  }

  ~ChannelToken() { reset(); }

  explicit operator bool() const noexcept { return channel_ != nullptr; }

  void reset() noexcept {
    if (channel_) End(std::exchange(channel_, nullptr));
  }

 private:
  ChannelState* channel_ = nullptr;
};

}  // namespace detail

/// While any of these lives, its channel reads nothing and its decoders emit nothing.
///
///     ctx.offload(work, [&ctx, pause = ctx.pause_reading()](Result<Reply> reply) {
///       ctx.write(std::move(reply).value());
///     });
///
/// Reading resumes in a task after the last is dropped or `reset`, which is safe on any thread and
/// after close. It converts to `true` until then, and one that is made without arguments is empty.
/// Move-only.
using ReadPause = detail::ChannelToken<&detail::end_pause>;

/// While any of these lives, the end of the peer's stream does not close its channel, so a reply
/// that is under way still goes out. It can be dropped as a `ReadPause` can. Move-only.
using OpenHold = detail::ChannelToken<&detail::end_hold>;

}  // namespace seine
