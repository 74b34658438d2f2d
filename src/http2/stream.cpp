// A stream's input, and how it ends.

#include "stream.hpp"

#include "connection.hpp"

namespace seine::http2::detail {
namespace {

/// Each message that waits in a channel costs about a hundred bytes, so shorter ones are joined.
constexpr std::size_t min_waiting_piece = 1024;

std::string explain_fault(const WireStream& stream, ErrorCode code) {
  if (stream.complaint) return *stream.complaint;
  return "the peer has broken the protocol: " + make_error_code(code).message();
}

}  // namespace

Session& Stream::session() const noexcept { return connection_->session(); }

void Stream::take(Message& event) {
  if (auto* piece = event.get_if<Bytes>()) return take_piece(std::move(*piece));
  if (event.is<http::End>()) return take_end(event);
  if (event.is<BurstOver>()) return end_burst();
  if (event.is<WindowGrew>()) return connection_->resume_in_next_round(*this);
  take_head(event);
}

void Stream::take_piece(Bytes piece) {
  if (!has_channel_) return;
  received_ += piece.size();
  owed_ += piece.size();
  if (const std::uint64_t limit = connection_->settings().http.limits.max_body_size;
      received_ > limit && !is_tunnel_input_) {
    return refuse(
        {413,
         {Errc::frame_too_long, with_option("the body is too large", "max_body_size", limit)}});
  }
  if (holds_input_ || (!is_reading() && piece.size() < min_waiting_piece)) {
    piece.compact();
    return joined_.append(std::move(piece));
  }
  if (!joined_.empty()) receive(std::exchange(joined_, {}));
  receive(std::move(piece));
  give_window();
}

void Stream::take_end(Message& end) {
  has_peer_ended_ = true;
  if (!has_channel_ || holds_input_) return;
  ended_in_pause_ = received_ > 0 && channel().pipeline().is_reading_paused();
  if (!joined_.empty()) receive(std::exchange(joined_, {}));
  is_tunnel_input_ ? end_input() : receive(std::move(end));
  // Behind the rest of this read. The code for all of a request does not fit the CPU's cache.
  if (connection_ && !is_closed) session().events().emplace_back(this, BurstOver{});
}

void Stream::begin_tunnel_input() {
  is_tunnel_input_ = true;
  receive(http::End{});
}

void Stream::release_input() {
  holds_input_ = false;
  if (!joined_.empty()) receive(std::exchange(joined_, {}));
  if (has_peer_ended_) end_input();
}

void Stream::set_reading(bool on) {
  if (!on || owed_ == 0 || holds_input_) return;
  if (!joined_.empty()) receive(std::exchange(joined_, {}));
  give_window();
  if (connection_) connection_->advance();
}

void Stream::give_window() {
  if (!connection_ || has_peer_ended_ || !is_reading()) return;
  session().give_window(*this, std::exchange(owed_, 0));
}

void Stream::check_time(TimePoint now, bool is_connection_reading, bool is_connection_window_shut) {
  if (!connection_) return;
  const http::ServerCodecOptions& options = connection_->settings().http;
  if (input_watch_.has_lasted(is_connection_reading && awaits_body(), received_, now,
                              options.body_timeout)) {
    return refuse({408,
                   {Errc::read_timeout,
                    with_option("the body has stalled", "body_timeout", options.body_timeout)}});
  }
  // One that only waits for its turn is left to the connection's own watch.
  const bool is_shut_out = is_connection_reading && id != 0 && has_unsent() &&
                           (is_connection_window_shut || session().window_of(*this) <= 0);
  if (output_watch_.has_lasted(is_shut_out, framed / least_progress, now, options.send_timeout)) {
    session().reset(*this, ErrorCode::cancel);
    fail({Errc::write_stalled, with_option("HTTP/2 stream: the peer's window stays shut",
                                           "send_timeout", options.send_timeout)});
  }
}

void Stream::on_closed(ErrorCode code) {
  if (is_complete()) return wind_up(Errc::closed_channel);
  if (was_reset && code == ErrorCode::no_error && has_ended) return wind_up(Errc::closed_channel);
  if (was_reset) {
    // The handlers have asked for that, or have been told why.
    fail_waiters(Errc::closed_channel);
    return abort(Errc::aborted);
  }
  if (!has_channel_ && waiters.empty()) return;
  const std::error_code named = code;
  if (!has_begun) return fail({named, "HTTP/2: the connection takes no more streams"});
  const Error error =
      was_at_fault ? Error(Errc::malformed_input, "HTTP/2 stream: " + explain_fault(*this, code))
                   : Error(named, "HTTP/2 stream: the peer has reset it with " + named.message());
  survives_reset(code) ? wind_up(error) : fail(error);
}

void Stream::wind_up(const Error& reason) {
  fail_waiters(reason);
  if (!has_channel_) return;
  end_input();
  if (has_ended) end_burst();
  // Otherwise a close may be under way, which must not fail when all its output has gone.
  if (!has_ended || channel().is_writable()) disconnect(reason);
}

void Stream::fail(const Error& error) {
  if (has_channel_) {
    // First, so that a pause cannot keep it from the handlers.
    abort(error);
    channel().pipeline().fire_exception_caught(error);
  }
  fail_waiters(error);
}

void Stream::fail_waiters(const Error& error) {
  if (waiters.empty()) return;
  for (Waiter& waiter : std::exchange(waiters, {})) waiter.done.finish(failure(error));
}

void Stream::close(const Result<void>& outcome) {
  has_channel_ = is_blocked_ = false;
  joined_ = {};
  Connection* const connection = connection_;
  if (!connection) return;
  try {
    on_channel_closed(outcome);
    connection->advance();
  } catch (const std::bad_alloc&) {
    // Nothing else would tell the peer that the stream is over.
    connection->give_up(Error::from_current_exception());
  }
}

void Stream::end_unfinished(const Result<void>& outcome, ErrorCode after_whole_output) {
  if (!outcome && outcome.error() == Errc::aborted && !has_ended) {
    return session().reset(*this, ErrorCode::cancel);
  }
  if (outcome && output_ == Output::tunnel) session().send_end(*this);
  const bool has_failed = !outcome && outcome.error() != Errc::loop_shut_down;
  session().reset_when_framed(*this, ends         ? after_whole_output
                                     : has_failed ? ErrorCode::internal_error
                                                  : ErrorCode::cancel);
}

}  // namespace seine::http2::detail
