#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "seine/channel/pipeline.hpp"
#include "seine/tls/context.hpp"

#pragma GCC visibility push(default)

namespace seine::tls {

namespace detail {
class Connection;
}

/// User event: the handshake has succeeded. It comes before any of the peer's data.
struct HandshakeComplete {
  /// What ALPN agreed on, or empty.
  std::string protocol;
  /// The host that the client named, in lower case. Empty if it named none, as for an IP address.
  std::string server_name;
  /// The version that was agreed on.
  Version version = Version::tls_1_3;
  /// The standard name, such as `TLS_AES_128_GCM_SHA256`.
  std::string cipher;
  /// Whether it continues an earlier session.
  bool is_resumed = false;
  /// Of the peer's certificate, such as `CN=alice,O=Example`. Empty if it showed none, and for a
  /// certificate that has only `peer_names`.
  std::string peer_subject;
  /// That certificate's DNS names, IP addresses, URIs and mail addresses, each behind its kind:
  /// `DNS:example.com`, `IP:127.0.0.1`, `URI:...` or `email:...`.
  std::vector<std::string> peer_names;
};

/// User event: the client does not use TLS, and the `ServerHandler` has left the pipeline. It comes
/// only with `allow_plaintext`, and before any of the client's data.
struct PlaintextDetected {};

/// The options of a `ServerHandler`.
struct ServerHandlerOptions {
  /// How long the handshake may take, from the time that the channel is active, or the handler is
  /// added. Zero means none.
  Duration handshake_timeout = std::chrono::seconds(10);
  /// The most bytes that a ClientHello may take, with the headers of its records.
  std::size_t max_client_hello = std::size_t{32} << 10;
  /// Let a client through in the clear if its first byte does not begin a handshake.
  bool allow_plaintext = false;
};

/// The options of a `ClientHandler`.
struct ClientHandlerOptions {
  /// How long the handshake may take, from the time that the channel is active, or the handler is
  /// added. Zero means none.
  Duration handshake_timeout = std::chrono::seconds(10);
  /// The protocols to offer on this connection. If empty, those of the context.
  std::vector<std::string> alpn = {};
};

/// Picks the context for the host that a client names, which is in lower case, or empty. Giving
/// nothing refuses the client. It runs on the channel's loop.
using ContextChooser = std::function<std::optional<ServerContext>(std::string_view server_name)>;

/// What `ServerHandler` and `ClientHandler` share: each decrypts what is read, and encrypts the
/// `Bytes` and `FileRegion`s that are written. Any other message fails the channel.
///
///     if (auto* secure = ctx.pipeline().find<tls::StreamHandler>()) show(secure->handshake());
///
/// Writes wait for the handshake. A failure is an `exception_caught` event, and closes the channel.
/// The peer's close_notify ends the input, and an end without one is `Errc::truncated_stream`.
/// Removing the handler aborts the channel, so that nothing leaves in the clear. Loop-only. Its
/// pipeline owns it.
class StreamHandler : public DuplexHandler<Bytes, Types<Bytes, Message>> {
 public:
  using Emits = Types<Bytes>;  ///< The decrypted data.

  ~StreamHandler() override;

  /// What `HandshakeComplete` told, or nothing before that.
  [[nodiscard]] std::optional<HandshakeComplete> handshake() const;

  void handler_added(Context& ctx) final;
  void handler_removed(Context& ctx) final;
  void channel_active(Context& ctx) final;
  void channel_read(Context& ctx, Bytes data) final;
  void channel_read_complete(Context& ctx) final;
  void channel_reading_resumed(Context& ctx) final;
  void channel_input_ended(Context& ctx, const Result<void>& outcome) final;
  void channel_inactive(Context& ctx) final;
  void read(Context& ctx) final;
  void write(Context& ctx, Bytes data, Completion&& done) final;
  void write(Context& ctx, Message message, Completion&& done) final;
  void flush(Context& ctx) final;
  void shutdown_output(Context& ctx, Completion&& done) final;
  void close(Context& ctx, Completion&& done) final;
  void finish_output(Context& ctx) final;

 private:
  friend class ClientHandler;
  friend class ServerHandler;

  explicit StreamHandler(std::unique_ptr<detail::Connection> connection);

  std::unique_ptr<detail::Connection> connection_;
};

/// The server's side of a TLS connection.
///
///     pipeline.add_last<tls::ServerHandler>(context);
///     pipeline.add_last<Echo>();
///
/// For STARTTLS, flush the reply and then add it with `add_first`. It fails as `StreamHandler`
/// says. Loop-only. Its pipeline owns it.
class ServerHandler final : public StreamHandler {
 public:
  using Options = ServerHandlerOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ServerHandler(ServerContext context, const ServerHandlerOptions& options = {});
  /// Picks the context by the host that the client names. Throws `Errc::invalid_option`.
  explicit ServerHandler(ContextChooser choose, const ServerHandlerOptions& options = {});
};

/// The client's side of a TLS connection. It starts the handshake once the channel is active.
///
///     pipeline.add_last<tls::ClientHandler>(context, "example.com");
///
/// For STARTTLS, add it with `add_first` when the server has agreed. It fails as `StreamHandler`
/// says. Loop-only. Its pipeline owns it.
class ClientHandler final : public StreamHandler {
 public:
  using Options = ClientHandlerOptions;  ///< Its options.

  /// The server's certificate must be valid for `host`, a name or a numeric IP address. Throws
  /// `Errc::invalid_address` if it is neither, or `Errc::invalid_option`.
  ClientHandler(const ClientContext& context, std::string_view host,
                const ClientHandlerOptions& options = {});
};

}  // namespace seine::tls

#pragma GCC visibility pop
