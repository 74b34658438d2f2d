// How a stream takes its channel's writes.

#include <algorithm>

#include "connection.hpp"
#include "seine/http/rules.hpp"
#include "stream.hpp"

namespace seine::http2::detail {

bool Stream::send(Message& message, Completion& done) {
  try {
    const bool is_cut_short = (was_reset || reset_when_framed) && !ends;
    if (!connection_ || is_cut_short) Error(Errc::closed_channel).raise();
    is_blocked_ = !send_any(message);
  } catch (const Exception& refusal) {
    is_blocked_ = is_in_whole_ = false;
    fail_write(done, refusal.error());
    // `wind_up` leaves that undone for a full channel, whose producer would otherwise go on.
    if (!connection_) disconnect(refusal.error());
    return true;
  }
  if (is_blocked_) return false;
  if (done && connection_) session().complete_when_framed(*this, std::move(done));
  return true;
}

bool Stream::send_any(Message& message) {
  if (auto* bytes = message.get_if<Bytes>()) return send_bytes(*bytes);
  if (auto* region = message.get_if<FileRegion>()) return send_file(*region);
  if (auto* end = message.get_if<http::End>()) {
    send_end(end->trailers);
  } else if (const auto* reset = message.get_if<Reset>()) {
    output_ = Output::over;
    if (id != 0) {
      session().reset_when_framed(*this, reset->code);
    } else {
      abort(Errc::aborted);
    }
  } else {
    return send_own(message);
  }
  return true;
}

void Stream::fail_write(Completion& done, const Error& error) {
  // The peer must not take what follows for the missing part.
  const bool leaves_gap = (output_ == Output::in_body || output_ == Output::tunnel) &&
                          error != Errc::illegal_state && error != Errc::closed_channel;
  if (leaves_gap && connection_) {
    output_ = Output::over;
    session().reset_when_framed(*this, ErrorCode::internal_error);
  }
  Pipeline& pipeline = channel().pipeline();
  // After a failure, what is refused is only its consequence.
  if (!done.finish(failure(error)) && !pipeline.has_failed()) pipeline.fire_exception_caught(error);
}

void Stream::require_head_due() const {
  if (output_ == Output::awaiting_head) return;
  Error(Errc::illegal_state, "a second message was written, but a stream carries only one").raise();
}

void Stream::refuse_type(const Message& message) const {
  Error(Errc::unsupported_message,
        message.type_name() + " cannot be sent on this HTTP/2 stream, after " +
            channel().pipeline().to_string() + "; is an encoder missing?")
      .raise();
}

void Stream::begin_output(Output output, std::optional<std::uint64_t> length) noexcept {
  output_ = output;
  unwritten_ = length;
}

/// Says whether a piece of `size` bytes is to be sent. Throws if it does not belong.
bool Stream::admit(std::uint64_t size) {
  if (output_ == Output::awaiting_head || output_ == Output::over) {
    Error(Errc::illegal_state, "a body or an End was written without a head before it").raise();
  }
  if (output_ == Output::dropping) {
    // Nothing else would stop a producer that has no end.
    if (size > 0 && !has_peer_ended_) session().reset_when_framed(*this, ErrorCode::no_error);
    return false;
  }
  if (unwritten_ && size > *unwritten_) {
    Error(Errc::invalid_argument, "the body is longer than its head declares, by at least " +
                                      std::to_string(size - *unwritten_) + " bytes")
        .raise();
  }
  return size > 0;
}

/// How much more the session may hold. What the window has no room for stays in the channel, and so
/// makes that unwritable.
std::size_t Stream::room() {
  const std::int64_t in_window =
      session().window_of(*this) - static_cast<std::int64_t>(body.size());
  const std::int64_t in_turn =
      static_cast<std::int64_t>(connection_->quota()) - static_cast<std::int64_t>(given_in_turn);
  return static_cast<std::size_t>(std::max<std::int64_t>(std::min(in_window, in_turn), 0));
}

void Stream::give(Bytes piece) {
  if (unwritten_) *unwritten_ -= piece.size();
  if (!piece.empty()) session().send_piece(*this, std::move(piece));
}

bool Stream::send_bytes(Bytes& bytes) {
  if (!admit(bytes.size())) return true;
  const std::size_t size = awaits_round ? 0 : room();
  give(size >= bytes.size() ? std::exchange(bytes, {}) : bytes.take(size));
  return bytes.empty() || wait_for_room();
}

/// A copy, since a file that shrank under `sendfile` would cut a frame short, and so end every
/// stream of the connection.
bool Stream::send_file(FileRegion& region) {
  if (!admit(region.length())) return true;
  if (const std::size_t size = awaits_round ? 0 : room(); size > 0) {
    Result<Bytes> piece = region.read(size);
    if (!piece) piece.error().raise();
    give(std::move(*piece));
  }
  return region.length() == 0 || wait_for_room();
}

bool Stream::wait_for_room() {
  if (session().window_of(*this) > static_cast<std::int64_t>(body.size())) {
    connection_->resume_in_next_round(*this);
  } else {
    awaits_window = true;
  }
  return false;
}

void Stream::begin_round() {
  awaits_round = false;
  resume_sending();
}

void Stream::send_end(http::Headers& last_fields) {
  (void)admit(0);
  if (output_ == Output::tunnel) return;
  if (output_ == Output::in_body && unwritten_ > 0U) {
    Error(Errc::invalid_argument, "the body is shorter than its head declares, by " +
                                      std::to_string(*unwritten_) + " bytes")
        .raise();
  }
  http::check_trailers(last_fields);
  output_ = Output::over;
  session().send_end(*this, std::move(last_fields));
  if (abandons_input_ && !has_peer_ended_) session().reset_when_framed(*this, ErrorCode::no_error);
}

void Stream::flush() {
  if (connection_) connection_->advance();
}

void Stream::shutdown_output() {
  if (!connection_ || ends) return;
  if (output_ == Output::tunnel) {
    session().send_end(*this);
  } else if (id != 0) {
    session().reset_when_framed(*this, ErrorCode::cancel);
  } else {
    return abort(Errc::aborted);
  }
  connection_->advance();
}

}  // namespace seine::http2::detail
