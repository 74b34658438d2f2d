#pragma once

#include <string>
#include <variant>

#include "seine/coro/stream.hpp"
#include "seine/websocket/connect.hpp"
#include "seine/websocket/message.hpp"

namespace seine::websocket {

/// What a `Stream` reads.
using Received = std::variant<Text, Binary>;
/// What a `Stream` writes.
using Sent = std::variant<Text, Binary, Fragment, Ping, Pong, Close>;

/// A WebSocket for a task. On a server, call `serve` in the initializer of a `ServerHandler`.
///
///     Task<> echo(websocket::Stream peer) {
///       while (auto message = co_await peer.read()) co_await peer.write(std::move(*message));
///     }
///
/// A read gives `Errc::end_of_stream` after the peer's Close frame, and an error for any other end.
/// Destroying it begins the closing handshake. To read `Opened`, `Pong` or `Closed` too, use a
/// `seine::Stream` that names them.
using Stream = seine::Stream<Received, Sent>;

/// As `connect`, on the task's loop. A cancel leaves no channel open.
///
///     Result<websocket::Stream> server = co_await websocket::connect_stream("wss://example.com/");
Task<Result<Stream>> connect_stream(std::string url);

/// `options` must have a name, since GCC 12 would destroy the members of a temporary twice.
Task<Result<Stream>> connect_stream(std::string url, const ConnectOptions& options,
                                    const StreamOptions& stream_options = {});
/// Refuses options without a name.
Task<Result<Stream>> connect_stream(std::string url, ConnectOptions&& options,
                                    const StreamOptions& stream_options = {}) = delete;

}  // namespace seine::websocket
