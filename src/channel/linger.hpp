#pragma once

#include "io/socket.hpp"
#include "seine/channel/channel_options.hpp"
#include "seine/loop/event_loop.hpp"

namespace seine::detail {

/// Ends the socket's output and closes it in the background, discarding what the peer still sends.
/// Closing with input unread would send a reset, and drop what the kernel has yet to deliver.
void linger(const EventLoop& loop, io::SocketPtr socket, const ChannelOptions& options);

}  // namespace seine::detail
