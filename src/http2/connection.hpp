#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "session.hpp"
#include "stall_watch.hpp"

namespace seine::http2::detail {

class Stream;

/// What is behind a `ConnectionHandler`: it joins a `Session` to its channel and to the streams.
///
/// - `advance` is the one place that hands events to streams and frames to the channel. Any handler
///   may come back to it, and is then served by the call that is running.
/// - Frames are made only while the channel is writable. What waits stays with its stream, or in
///   the session, where `PeerGuard` bounds it.
/// - Streams send in rounds, each up to its `quota`, so a long body holds up no other.
class Connection {
 public:
  explicit Connection(const Settings& settings) noexcept : settings_(settings) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection();

  // From its handler.

  virtual void on_added(Context& ctx);
  void on_active();
  void on_read(Bytes data);
  virtual void on_writable() { advance(); }
  void note_error(const Error& error);
  void on_close(Completion done);
  void on_finish_output();
  void on_closed(const Error& reason);
  virtual void drain(const Draining& event) = 0;

  void advance();

  [[nodiscard]] std::size_t open_streams() const noexcept { return streams_.size(); }

  // For its streams.

  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  [[nodiscard]] Session& session() noexcept { return *session_; }
  [[nodiscard]] const Session& session() const noexcept { return *session_; }

  /// How many bytes a stream may give in one round.
  [[nodiscard]] std::size_t quota() const noexcept;
  void resume_in_next_round(Stream& stream);

  /// Ends a stream that has closed on the wire, or never got there.
  void release(Stream& stream, ErrorCode code);

  /// Aborts, for a peer that would not take a GOAWAY, or when none can be made.
  void give_up(const Error& error);

 protected:
  enum class State : std::uint8_t { inactive, running, over };

  [[nodiscard]] Context& ctx() const noexcept { return *ctx_; }
  [[nodiscard]] State state() const noexcept { return state_; }
  [[nodiscard]] const std::vector<std::shared_ptr<Stream>>& streams() const noexcept {
    return streams_;
  }

  [[nodiscard]] std::uint64_t streams_so_far() const noexcept { return streams_so_far_; }

  /// Whether it closes after its last stream.
  [[nodiscard]] bool is_ending() const noexcept { return is_ending_; }
  void begin_ending() noexcept { is_ending_ = true; }

  /// Whether a close waits for the streams' output.
  [[nodiscard]] bool is_closing() const noexcept { return !closes_.empty(); }

  Stream& adopt(std::shared_ptr<Stream> stream);

  virtual WireStream& make_stream() = 0;
  virtual void on_event(Message& what) = 0;
  virtual void on_released(const std::shared_ptr<Stream>& stream) = 0;

 private:
  void dispatch(Event event);
  void write_frames(bool even_if_full);
  void write_output();
  void close_if_due();
  [[nodiscard]] bool has_unsent() const noexcept;
  void fail(const Fault& fault);
  void end_streams(const Error& reason);

  void start_timer();
  void check_time();
  void check_ping(TimePoint now, bool is_reading);

  Settings settings_;
  Context* ctx_ = nullptr;
  std::optional<Session> session_;
  std::vector<std::shared_ptr<Stream>> streams_;
  std::vector<std::shared_ptr<Stream>> next_round_;
  /// The first that was raised or came with a GOAWAY. It says more than the close that follows.
  std::optional<Error> first_error_;

  /// Closes that wait for the streams' output.
  std::vector<Completion> closes_;
  Timer close_timer_;

  Timer timer_;
  Duration timer_period_;
  std::uint64_t reads_ = 0;
  std::uint64_t streams_so_far_ = 0;
  std::uint64_t data_at_last_move_ = 0;
  StallWatch head_watch_;
  StallWatch idle_watch_;
  StallWatch send_watch_;
  StallWatch quiet_watch_;
  StallWatch ping_watch_;
  /// How many reads there had been when the last PING went out.
  std::optional<std::uint64_t> reads_at_ping_;

  State state_ = State::inactive;
  bool is_advancing_ = false;
  bool advance_again_ = false;
  bool is_ending_ = false;
  bool flushes_itself_ = true;
};

}  // namespace seine::http2::detail
