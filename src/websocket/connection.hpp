#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "reader.hpp"
#include "seine/codec/decoder.hpp"
#include "writer.hpp"

namespace seine::websocket::detail {

/// The handler of an open WebSocket: messages, pings and the closing handshake.
///
/// Each direction ends once: the output with our Close frame, and the input with `Closed`. When
/// both have, a server closes the channel. A client waits for that, as RFC 6455 asks, so that the
/// port in TIME_WAIT is the server's. One timer serves the keep-alive, and from our Close frame on
/// the deadline.
class Connection final : public Codec<Text, Binary, Fragment, Ping, Pong, Close, Bytes> {
 public:
  /// `agreed.deflate` is the outcome of the handshake.
  Connection(Side side, const ConnectionOptions& agreed);

  void write(Context& ctx, Text text, Completion&& done) override;
  void write(Context& ctx, Binary binary, Completion&& done) override;
  void write(Context& ctx, Fragment part, Completion&& done) override;
  void write(Context& ctx, Ping ping, Completion&& done) override;
  void write(Context& ctx, Pong pong, Completion&& done) override;
  void write(Context& ctx, Close close, Completion&& done) override;
  /// Refuses them, since the peer would read them as frames.
  void write(Context& ctx, Bytes bytes, Completion&& done) override;

  void handler_added(Context& ctx) override;
  void user_event_triggered(Context& ctx, Message event) override;
  void exception_caught(Context& ctx, const Error& error) override;
  void channel_inactive(Context& ctx) override;
  void close(Context& ctx, Completion&& done) override;
  void finish_output(Context& ctx) override;

 private:
  void decode(Context& ctx, Bytes& input) override;
  void decode_last(Context& ctx, Bytes& input) override;

  void on_control(Context& ctx, Incoming frame);
  void answer_ping(Context& ctx, Bytes payload);
  void keep_alive(Context& ctx);
  void send_control(Context& ctx, Opcode opcode, Bytes payload, Completion&& done);

  void refuse_late_write(Context& ctx, Completion& done);
  void end_output(Context& ctx, std::uint16_t code);
  void end_output(Context& ctx, Bytes payload, Completion&& done);
  void end_input(Context& ctx, Closed closed, const Result<void>& outcome);
  void break_input(Context& ctx, const Error& error, std::uint16_t code = close_code::abnormal);
  void fail(Context& ctx, const Violation& violation);
  void give_up(Context& ctx);
  void close_if_done(Context& ctx);
  void close_channel(Context& ctx);

  Reader reader_;
  Writer writer_;
  Duration close_timeout_;
  Duration ping_interval_;
  Duration ping_timeout_;
  Timer timer_;
  /// Calls of `close` that wait for the handshake.
  std::vector<Completion> closers_;
  /// The latest ping that came while `pong_queued_`.
  std::optional<Bytes> unanswered_;
  /// `Channel::output_progress` at the last look of the keep-alive.
  std::uint64_t progress_ = 0;
  TimePoint pinged_at_;
  Side side_;
  bool pong_queued_ = false;
  bool heard_ = false;
  bool awaits_pong_ = false;
  bool draining_ = false;
  bool output_ended_ = false;
  bool input_ended_ = false;
  bool peer_closed_ = false;
  bool stream_ended_ = false;
};

}  // namespace seine::websocket::detail
