#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include "seine/channel/pipeline.hpp"
#include "seine/http2/error.hpp"

namespace seine::http2 {

namespace detail {
class Connection;
}

/// What both sides ask of their peer. One that passes a limit gets a GOAWAY with
/// `enhance_your_calm`, and its connection closes.
struct ConnectionOptions {
  /// Send a PING after this long without input, and abort if nothing moves for `ping_timeout` more.
  /// Zero means never.
  Duration ping_interval = std::chrono::seconds(60);
  /// How long that PING may stay unanswered, while nothing else moves.
  Duration ping_timeout = std::chrono::seconds(20);

  /// Streams that a client resets, or that are reset for the peer's fault.
  std::size_t max_resets = 1000;
  /// Frames that bring no message further: empty DATA, PRIORITY, SETTINGS and unknown ones. A frame
  /// of a message earns some back.
  std::size_t max_empty_frames = 1000;
  /// Both of those may be spent at once, and grow back in this time.
  Duration budget_period = std::chrono::seconds(30);

  /// Replies to PING, SETTINGS and bad frames that wait to be sent.
  std::size_t max_queued_replies = 1000;
};

/// What `ServerHandler` and `ClientHandler` share. Each takes all the bytes of its connection, and
/// makes each stream a child channel, which starts with the connection's `ChannelOptions`.
///
/// `close` sends what the streams have written, as their windows allow and within `close_timeout`,
/// and then ends them. `drain` lets them finish. A protocol error is raised, and closes the
/// channel, as does removing the handler. Loop-only. Its pipeline owns it.
class ConnectionHandler : public InboundHandler<Bytes> {
 public:
  using Emits = Types<>;  ///< No message of its own.

  ~ConnectionHandler() override;

  /// The streams that have not ended, with those that wait for the peer's limit.
  [[nodiscard]] std::size_t open_streams() const noexcept;

  void handler_added(Context& ctx) final;
  void handler_removed(Context& ctx) final;
  void channel_active(Context& ctx) final;
  void channel_read(Context& ctx, Bytes data) final;
  void channel_writability_changed(Context& ctx) final;
  void user_event_triggered(Context& ctx, Message event) final;
  void exception_caught(Context& ctx, const Error& error) final;
  void channel_inactive(Context& ctx) final;
  void close(Context& ctx, Completion&& done) final;
  void finish_output(Context& ctx) final;

 private:
  friend class ClientHandler;
  friend class ServerHandler;

  explicit ConnectionHandler(std::unique_ptr<detail::Connection> connection);

  std::unique_ptr<detail::Connection> connection_;
};

}  // namespace seine::http2
