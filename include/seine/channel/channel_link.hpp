#pragma once

#include <memory>

#include "seine/channel/channel.hpp"

namespace seine {

namespace detail {
class LinkState;
}

/// While it lives, `source` reads nothing whenever `sink` is unwritable.
///
///     link_ = ChannelLink(ctx.channel(), sink);  // in handler_added
///     sink.write(std::move(data));               // in channel_read
///
/// The two may be on different loops, and each may have any number of links. The link ends, and its
/// pause with it, when either channel closes or the sink's output is shut down. It adds a handler
/// at the head of each pipeline, which passes everything on and raises no error. Move-only. Any
/// thread may make it and drop it.
class [[nodiscard]] ChannelLink {
 public:
  /// Links nothing.
  ChannelLink() noexcept = default;
  /// Links the two. If either has closed, it does nothing, and that is no error.
  ChannelLink(const Channel& source, const Channel& sink);
  ChannelLink(ChannelLink&&) noexcept = default;

  ChannelLink& operator=(ChannelLink&& other) noexcept {
    ChannelLink(std::move(other)).state_.swap(state_);
    return *this;
  }

  ~ChannelLink() { reset(); }

  /// Ends the link.
  void reset() noexcept;

 private:
  std::shared_ptr<detail::LinkState> state_;
};

}  // namespace seine
