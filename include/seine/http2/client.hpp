#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include "seine/http/limits.hpp"
#include "seine/http/message.hpp"
#include "seine/http2/connection.hpp"

#pragma GCC visibility push(default)

namespace seine::http2 {

/// The options of a `ClientHandler`.
struct ClientOptions {
  /// What a response may have.
  http::Limits limits = {};
  /// How many interim responses may come before a final one.
  std::size_t max_interim = 16;
  /// For the server's first SETTINGS, and from the start of a block of fields to its end. Zero
  /// means none.
  Duration head_timeout = std::chrono::seconds(30);
  /// Fail a stream of which the server takes nothing for this long. Zero means none.
  Duration send_timeout = std::chrono::seconds(60);
  /// How much of a response's body may arrive ahead of its handlers. At most half of the
  /// channel's `max_pending_bytes` is used.
  std::size_t stream_window = std::size_t{4} << 20;
  /// What is asked of the server.
  ConnectionOptions connection = {};
};

/// User event, on a client's connection: what `open_streams`, `stream_limit` or `takes_streams`
/// give has changed, other than by `open_stream`. It never comes from inside a call on a stream.
struct StreamsChanged {};

/// The client's side of HTTP/2, on one connection. `http::Client` adds URLs, pools and deadlines.
///
///     auto& connection = pipeline.add_last<http2::ClientHandler>();
///     Channel stream = connection.open_stream([](Pipeline& p) { p.add_last<Reader>(); }).value();
///     stream.write(http::Request{.head = {.target = "/", .headers = {{"Host", "example.com"}}}});
///
/// It speaks HTTP/2 from the first byte, so over TLS, offer only `h2` or add it after ALPN. A
/// stream carries one request, with the same messages as an `http::ClientCodec`, and closes when
/// that and its response have ended. If it fails, it closes at once and raises the error.
/// Loop-only. Its pipeline owns it.
class ClientHandler final : public ConnectionHandler {
 public:
  using Options = ClientOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ClientHandler(const ClientOptions& options = {});

  /// Past the server's limit, the stream's writes wait until an earlier one has ended. Fails with
  /// `ErrorCode::refused_stream` unless `takes_streams`.
  Result<Channel> open_stream(const Initializer& initializer);

  /// False once either side has begun to end the connection, which then closes after its streams.
  [[nodiscard]] bool takes_streams() const noexcept;

  /// How many streams the server allows at once. Until it has said, one is sent.
  [[nodiscard]] std::optional<std::size_t> stream_limit() const noexcept;
};

}  // namespace seine::http2

#pragma GCC visibility pop
