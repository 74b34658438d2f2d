// A connection's time-outs. One timer looks at all of them, four times within the shortest.

#include <algorithm>

#include "connection.hpp"
#include "stream.hpp"

namespace seine::http2::detail {

void Connection::start_timer() {
  const http::ServerCodecOptions& http = settings_.http;
  const ConnectionOptions& own = settings_.connection;
  const bool pings = own.ping_interval > Duration::zero();
  Duration shortest = Duration::max();
  for (const Duration timeout :
       {http.head_timeout, http.body_timeout, http.idle_timeout, http.send_timeout,
        own.ping_interval, pings ? own.ping_timeout : Duration()}) {
    if (timeout > Duration::zero()) shortest = std::min(shortest, timeout);
  }
  if (shortest == Duration::max()) return;
  timer_period_ = std::max<Duration>(shortest / 4, std::chrono::milliseconds(1));
  timer_ = ctx_->timer([this] { check_time(); });
  check_time();
}

void Connection::check_time() {
  if (state_ != State::running || ctx_->is_closing()) return;
  timer_.arm(timer_period_);
  const TimePoint now = ctx_->loop().now();
  const Channel channel = ctx_->channel();
  const http::ServerCodecOptions& http = settings_.http;
  // The peer is not to blame for what this side does not read.
  const bool is_reading = !ctx_->is_reading_paused();

  const bool is_sending = channel.pending_bytes() > 0;
  if (send_watch_.has_lasted(is_sending, is_sending ? channel.output_progress() : 0, now,
                             http.send_timeout)) {
    return give_up({Errc::write_stalled, with_option("the peer has stopped reading", "send_timeout",
                                                     http.send_timeout)});
  }
  const bool awaits_head = !session_->has_settings() || session_->is_in_fields();
  if (head_watch_.has_lasted(is_reading && awaits_head, session_->field_blocks(), now,
                             http.head_timeout)) {
    const char* what = session_->has_settings() ? "a block of fields is too slow"
                                                : "the peer has sent no SETTINGS";
    return fail({ErrorCode::enhance_your_calm,
                 {Errc::read_timeout, with_option(what, "head_timeout", http.head_timeout)}});
  }
  // Not while a response is still on its way, which `close_timeout` could cut short.
  if (idle_watch_.has_lasted(is_reading && streams_.empty() && !is_sending, streams_so_far_, now,
                             http.idle_timeout)) {
    return ctx_->close();
  }

  const std::uint64_t data = session_->data_framed();
  const bool has_moved = data - data_at_last_move_ >= streams_.size() * least_progress;
  if (has_moved) data_at_last_move_ = data;
  const bool is_window_shut = session_->connection_window() <= 0 && !has_moved;
  for (const std::shared_ptr<Stream>& stream : std::vector(streams_)) {
    stream->check_time(now, is_reading, is_window_shut);
  }
  if (state_ == State::running) check_ping(now, is_reading);
  advance();
}

void Connection::check_ping(TimePoint now, bool is_reading) {
  const ConnectionOptions& options = settings_.connection;
  const bool awaits_answer = reads_at_ping_ == reads_;
  if (quiet_watch_.has_lasted(is_reading && !awaits_answer, reads_, now, options.ping_interval)) {
    session_->send_ping();
    reads_at_ping_ = reads_;
  }
  // The PING may be behind much output, which a slow peer is still taking.
  const bool is_waiting = is_reading && reads_at_ping_ == reads_;
  const std::uint64_t progress =
      is_waiting ? reads_ + (ctx_->channel().output_progress() / least_progress) : 0;
  if (ping_watch_.has_lasted(is_waiting, progress, now, options.ping_timeout)) {
    give_up({Errc::read_timeout,
             with_option("a PING has had no answer", "ping_timeout", options.ping_timeout)});
  }
}

}  // namespace seine::http2::detail
