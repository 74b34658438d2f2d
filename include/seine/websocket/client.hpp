#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "seine/channel/context.hpp"
#include "seine/http/url.hpp"
#include "seine/websocket/message.hpp"
#include "seine/websocket/options.hpp"

#pragma GCC visibility push(default)

namespace seine::websocket {

/// The options of a `ClientHandler`.
struct ClientOptions {
  /// The subprotocols to offer, the most wanted first.
  std::vector<std::string> subprotocols = {};
  /// Added to the request, such as `Authorization` or `Origin`. A `Host` replaces the URL's.
  http::Headers headers = {};
  /// How long the handshake may take, from the time that the channel is active. Zero means none.
  Duration handshake_timeout = std::chrono::seconds(10);
  /// For the time after the handshake.
  ConnectionOptions connection = {};
};

/// User event, on a client: the server has answered with another status than 101. An error follows.
struct Refused {
  /// Its body is dropped.
  http::ResponseHead response;

  bool operator==(const Refused&) const = default;
};

/// Opens a WebSocket as soon as its channel is active. `connect` is the short way to the same.
///
///     p.add_last<http::ClientCodec>();
///     p.add_last<websocket::ClientHandler>(http::Url::parse("ws://localhost/chat").value());
///     p.add_last<Chat>();
///
/// Writes wait for the handshake, and so does a `close` that follows some. On success it fires
/// `Opened` and is gone. The pipeline then reads `Text` and `Binary`, and takes the messages of
/// `message.hpp`. Otherwise it raises `Errc::handshake_failed` or `Errc::handshake_timeout`, fails
/// those writes and aborts the channel. A user and a password in the URL are sent as Basic
/// authentication. Loop-only. Its pipeline owns it.
class ClientHandler final
    : public DuplexHandler<Types<http::ResponseHead, Bytes, http::End>, Message> {
 public:
  using Options = ClientOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ClientHandler(const http::Url& url, ClientOptions options = {});

  void handler_added(Context& ctx) override;
  void handler_removed(Context& ctx) override;
  void channel_active(Context& ctx) override;
  void channel_read(Context& ctx, http::ResponseHead head) override;
  void channel_read(Context& ctx, Bytes body) override;
  void channel_read(Context& ctx, http::End end) override;
  void exception_caught(Context& ctx, const Error& error) override;
  void write(Context& ctx, Message message, Completion&& done) override;
  void close(Context& ctx, Completion&& done) override;

 private:
  void begin(Context& ctx);
  [[nodiscard]] Result<void> check_response();
  void pass_held_writes(Context& ctx);
  void fail(Context& ctx, const Error& error);

  ClientOptions options_;
  /// Filled in as the handshake goes on.
  Opened opened_;
  Timer deadline_;
  std::vector<std::pair<Message, Completion>> held_;
  std::size_t held_bytes_ = 0;
  std::vector<Completion> closers_;
  std::optional<Error> failure_;
  bool begun_ = false;
  bool is_open_ = false;
};

}  // namespace seine::websocket

#pragma GCC visibility pop
