#pragma once

#include <cstdint>
#include <optional>

#include "seine/channel/channel_driver.hpp"
#include "seine/channel/file_region.hpp"
#include "session.hpp"
#include "stall_watch.hpp"

namespace seine::http2::detail {

class Connection;

/// The driver of a stream's channel, as far as it is the same on both sides.
///
/// Its connection keeps it until it has closed on the wire, and its channel until that has closed.
/// Either may come first. Any call on the channel may run handlers that end both.
class Stream : public ChannelDriver, public WireStream {
 public:
  explicit Stream(Connection& connection) noexcept : connection_(&connection) {}

  // From its connection.

  /// Any event but `Closed`.
  void take(Message& event);

  void begin_round();
  void check_time(TimePoint now, bool is_connection_reading, bool is_connection_window_shut);

  /// The connection has let go of it. One of the next two follows.
  void detach() noexcept { connection_ = nullptr; }
  virtual void on_closed(ErrorCode code);
  virtual void on_connection_lost(const Error& reason) = 0;

  [[nodiscard]] bool has_unsent() const noexcept { return has_unframed() || is_blocked_; }

  /// Whether both sides have sent their end.
  [[nodiscard]] bool is_complete() const noexcept { return has_ended && has_peer_ended_; }

  /// Its index among the connection's streams.
  std::size_t place = 0;
  bool awaits_round = false;

 protected:
  enum class Output : std::uint8_t {
    awaiting_head,
    in_body,
    /// The head has ended the stream, as for HEAD.
    dropping,
    /// After CONNECT, bytes go on until the channel's output ends.
    tunnel,
    over,
  };

  // What the sides differ in.

  /// A head or a `Refusal`.
  virtual void take_head(Message& head) = 0;

  /// Ends the stream for what the peer has sent, or failed to send.
  virtual void refuse(const Refusal& refusal) = 0;

  /// As `send`, for the types that only one side writes.
  virtual bool send_own(Message& message) = 0;

  /// The channel has closed while the stream is open on the wire.
  virtual void on_channel_closed(const Result<void>& outcome) = 0;

  /// Whether what has come is still of use after a reset with `code`.
  [[nodiscard]] virtual bool survives_reset(ErrorCode code) const noexcept = 0;
  [[nodiscard]] virtual bool awaits_body() const noexcept { return false; }

  // What they call.

  void set_reading(bool on) override;
  void flush() override;

  [[nodiscard]] Session& session() const noexcept;

  [[nodiscard]] bool has_received() const noexcept { return received_ > 0; }

  /// Passes on the `End` of a CONNECT or of its 2xx. Later bytes are no body.
  void begin_tunnel_input();
  void release_input();

  /// For a body of `length` bytes, if that is known.
  void begin_output(Output output, std::optional<std::uint64_t> length) noexcept;

  template <class Head, class SendHead>
  bool send_whole(http::Whole<Head>& message, SendHead send_head) {
    if (!is_in_whole_ && !send_head()) return true;
    is_in_whole_ = !send_bytes(message.body);
    if (!is_in_whole_) send_end(message.trailers);
    return !is_in_whole_;
  }

  /// Throws unless a head may be written now.
  void require_head_due() const;
  [[noreturn]] void refuse_type(const Message& message) const;

  /// Resets a stream whose channel has closed: at once after an abort, or else behind its output.
  void end_unfinished(const Result<void>& outcome, ErrorCode after_whole_output);

  /// Lets the handlers read what has come, and then closes. Their writes fail with `reason`.
  void wind_up(const Error& reason);

  /// Closes the channel now, and raises `error`.
  void fail(const Error& error);

  /// Null once it has closed on the wire.
  Connection* connection_;
  Output output_ = Output::awaiting_head;
  bool has_channel_ = false;
  bool has_peer_ended_ = false;
  /// The last of a body came while the handlers had paused.
  bool ended_in_pause_ = false;
  bool is_tunnel_input_ = false;
  /// A tunnel's first bytes wait for the answer to its CONNECT.
  bool holds_input_ = false;
  /// The stream ends with its output, whatever the peer has left to send.
  bool abandons_input_ = false;
  /// A message waits in the channel for its turn.
  bool is_blocked_ = false;

 private:
  bool send(Message& message, Completion& done) final;
  void shutdown_output() final;
  void close(const Result<void>& outcome) final;

  void take_piece(Bytes piece);
  void take_end(Message& end);
  void give_window();

  bool send_any(Message& message);
  bool send_bytes(Bytes& bytes);
  bool send_file(FileRegion& region);
  void send_end(http::Headers& last_fields);
  [[nodiscard]] bool admit(std::uint64_t size);
  [[nodiscard]] std::size_t room();
  void give(Bytes piece);
  /// Gives false, as `send` then does.
  bool wait_for_room();
  void fail_write(Completion& done, const Error& error);
  void fail_waiters(const Error& error);

  /// Short pieces that came while the channel did not read.
  Bytes joined_;
  std::uint64_t received_ = 0;
  /// What has come and not been given back to the peer's window.
  std::size_t owed_ = 0;
  /// Of a body whose head declares its length.
  std::optional<std::uint64_t> unwritten_;
  StallWatch input_watch_;
  StallWatch output_watch_;
  bool is_in_whole_ = false;
};

}  // namespace seine::http2::detail
