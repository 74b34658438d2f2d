#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "seine/channel/events.hpp"
#include "seine/http/server_codec.hpp"
#include "seine/http2/connection.hpp"

namespace seine::http2 {

/// The options of a `ServerHandler` and of a `Negotiator`.
struct ServerOptions {
  /// The limits and time-outs of HTTP/1.1, which hold for each stream.
  http::ServerCodecOptions http = {};
  /// Requests at once. One that was reset counts for as long as its channel has an `OpenHold`, and
  /// one that was answered early for as long as a pause keeps its body unread.
  std::uint32_t max_streams = 100;
  /// How much of a request's body may arrive ahead of its handlers. At most half of the
  /// channel's `max_pending_bytes` is used.
  std::size_t stream_window = std::size_t{256} << 10;
  /// What is asked of the client.
  ConnectionOptions connection = {};
};

/// The server's side of a connection that speaks only HTTP/2.
///
///     pipeline.add_last<http2::ServerHandler>([](Pipeline& stream) {
///       stream.add_last<http::RequestAggregator>();
///       stream.add_last<Hello>();
///     });
///
/// Each request gets a child channel, which reads and takes the same messages as an
/// `http::ServerCodec`, and closes when the request and its response have ended. If the client
/// resets it, it closes at once and raises the `ErrorCode`. Closing it early resets it. Loop-only.
/// Its pipeline owns it.
class ServerHandler final : public ConnectionHandler {
 public:
  using Options = ServerOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`, or `Errc::invalid_argument` if `initializer` is empty.
  explicit ServerHandler(Initializer initializer, const ServerOptions& options = {});
};

/// Serves HTTP/1.1 and HTTP/2 on one port, with the same handlers.
///
///     pipeline.add_last<tls::ServerHandler>(context);  // With .alpn = {"h2", "http/1.1"}.
///     pipeline.add_last<http2::Negotiator>([](Pipeline& p) { p.add_last<Site>(); });
///
/// Behind TLS it goes by ALPN, and in clear text by the client's first bytes. It then gives way to
/// a `ServerHandler`, or to an `http::ServerCodec` and what `initializer` adds behind that. Add it
/// last, since it holds `channel_active` back until then, and a drain for up to `http.drain_grace`.
/// Loop-only. Bad input is for the handler that it gives way to. Its pipeline owns it.
class Negotiator final : public InboundHandler<Bytes> {
 public:
  using Options = ServerOptions;  ///< Its options.

  /// Throws as `ServerHandler` does.
  explicit Negotiator(Initializer initializer, const ServerOptions& options = {});

  void handler_added(Context& ctx) override;
  void channel_active(Context& ctx) override;
  void channel_read(Context& ctx, Bytes data) override;
  void user_event_triggered(Context& ctx, Message event) override;

 private:
  /// Says whether the connection goes on.
  bool choose(Context& ctx, http::Version version);
  void limit_wait(Duration timeout);
  void hold_drain(Context& ctx, Draining drain);

  Initializer initializer_;
  ServerOptions options_;
  Bytes first_bytes_;
  Timer timer_;
  std::optional<Draining> held_drain_;
  Timer grace_timer_;
};

}  // namespace seine::http2
