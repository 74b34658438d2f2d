#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "seine/base/address.hpp"
#include "seine/base/descriptor.hpp"
#include "seine/base/error.hpp"
#include "seine/base/time.hpp"

#pragma GCC visibility push(default)

namespace seine {

class ChannelDriver;

/// User event: the peer has finished sending, and the channel stays open because half-closure is
/// allowed or a handler holds it open.
struct InputShutdown {};

/// User event: follows `InputShutdown` when half-closure is allowed. All input has been passed on.
struct InputShutdownReadComplete {};

/// User event: a protocol with an end of its own, such as WebSocket, has no more messages. This
/// speaks for the input, whatever the transport does afterwards.
struct MessagesEnded {
  /// Success if the peer ended them as the protocol asks.
  Result<void> outcome;
};

/// User event: no input from before now may be taken for part of what follows, as when TLS starts
/// on a connection in use. A `Decoder` with unread bytes drops them, raises `Errc::malformed_input`
/// and closes the channel.
struct InputBoundary {};

/// User event: this side has finished sending.
struct OutputShutdown {};

/// User event: the channel is being drained; see `Channel::drain`. If it reaches the tail, the
/// channel closes, after any `OpenHold` has gone. Or a handler keeps it, and closes when it is
/// ready.
struct Draining {
  /// When the channel is aborted, if it is still open.
  TimePoint deadline = TimePoint::max();
};

/// What a listener's pipeline reads. At its end, it becomes a child channel. A handler that drops
/// it closes the connection.
struct IncomingConnection {
  /// Empty for a local connection, which has the driver in its place.
  Descriptor socket;
  /// The peer.
  Address remote_address;
  /// Whether the socket has `TCP_NODELAY` from its listener, if that is known.
  std::optional<bool> no_delay = {};
  /// Kept until the connection has closed, and then dropped on its loop.
  std::vector<std::shared_ptr<void>> attachments = {};
  /// The accepting end of a local connection, or null.
  std::shared_ptr<ChannelDriver> driver = {};
};

/// Descriptors on their way through a Unix connection. They need bytes to travel with:
///
///     ctx.write(std::move(descriptors));
///     ctx.write(Bytes::from_static("here they are\n"));
///
/// Written ones go with the next `Bytes`, at most 253 at a time, and are then closed here. Where
/// `ChannelOptions::max_received_descriptors` allows it, they are read as a message of this type,
/// before those bytes, and perhaps before earlier ones.
struct Descriptors {
  /// In the order in which they are sent.
  std::vector<Descriptor> list;
};

}  // namespace seine

#pragma GCC visibility pop
