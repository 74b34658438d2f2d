// From what streams give to frames.

#include <algorithm>

#include "session.hpp"

namespace seine::http2::detail {
namespace {

/// About this much is framed between two looks at whether the connection takes more.
constexpr std::size_t batch_size = std::size_t{16} << 10;

/// Up to this size, a piece is copied behind its frame's header, which costs less than another
/// write.
constexpr std::size_t max_joined = 1024;

std::span<const std::byte> span_of(const std::uint8_t* data, std::size_t size) noexcept {
  return std::as_bytes(std::span(data, size));
}

/// A channel copies a slice that would pin a far larger block. Only a few frames of a body wait
/// there at a time, so that would spare nothing.
Bytes without_footprint(Bytes slice) {
  if (!slice.is_sparse()) return slice;
  const std::span<const std::byte> memory = slice.span();
  return Bytes::adopt(memory, [owner = std::move(slice)] {});
}

}  // namespace

void Session::send_interim(WireStream& stream) {
  ++stream.taken;
  if (fault_) return;
  check(nghttp2_submit_headers(session_.get(), NGHTTP2_FLAG_NONE, stream.id, nullptr,
                               fields_.span().data(), fields_.span().size(), nullptr));
}

void Session::send_response(WireStream& stream, bool ends) {
  ++stream.taken;
  stream.ends = ends;
  if (fault_) return;
  const nghttp2_data_provider body = provider_for(stream);
  check(nghttp2_submit_response(session_.get(), stream.id, fields_.span().data(),
                                fields_.span().size(), ends ? nullptr : &body));
}

bool Session::send_request(WireStream& stream, bool ends) {
  if (!takes_requests()) return false;
  const nghttp2_data_provider body = provider_for(stream);
  const std::int32_t id =
      nghttp2_submit_request(session_.get(), nullptr, fields_.span().data(), fields_.span().size(),
                             ends ? nullptr : &body, &stream);
  check(id);
  if (id < 0) return false;
  stream.id = id;
  ++stream.taken;
  stream.ends = ends;
  return true;
}

void Session::send_piece(WireStream& stream, Bytes piece) {
  stream.taken += piece.size();
  stream.body.push(std::move(piece));
  resume(stream);
}

void Session::send_end(WireStream& stream, http::Headers trailers) {
  if (std::exchange(stream.ends, true)) return;
  ++stream.taken;
  stream.trailers = std::move(trailers);
  resume(stream);
}

void Session::resume(WireStream& stream) {
  if (!std::exchange(stream.is_deferred, false) || fault_) return;
  // It fails for a stream that has been reset meanwhile, which is no fault.
  const int result = nghttp2_session_resume_data(session_.get(), stream.id);
  if (nghttp2_is_fatal(result) != 0) check(result);
}

void Session::complete_when_framed(WireStream& stream, Completion done) {
  if (stream.has_unframed()) return stream.waiters.push_back({stream.taken, std::move(done)});
  completions_.push_back(std::move(done));
}

void Session::reset(WireStream& stream, ErrorCode code) {
  if (stream.is_closed || std::exchange(stream.was_reset, true)) return;
  turn_away(stream.id, code);
}

/// nghttp2 would drop the frames that a reset finds waiting.
void Session::reset_when_framed(WireStream& stream, ErrorCode code) {
  if (!stream.has_unframed()) return reset(stream, code);
  if (!stream.reset_when_framed) stream.reset_when_framed = code;
}

void Session::turn_away(std::int32_t id, ErrorCode code) {
  if (fault_) return;
  check(nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, id, std::to_underlying(code)));
}

void Session::count_reset() {
  try {
    if (!fault_) guard_.count_reset();
  } catch (const Fault& fault) {
    fault_ = fault;
  }
}

std::int64_t Session::window_of(const WireStream& stream) const noexcept {
  if (!stream.has_begun) return peer_setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE);
  return nghttp2_session_get_stream_remote_window_size(session_.get(), stream.id);
}

std::int64_t Session::connection_window() const noexcept {
  return nghttp2_session_get_remote_window_size(session_.get());
}

void Session::send_ping() {
  if (!fault_) check(nghttp2_submit_ping(session_.get(), NGHTTP2_FLAG_NONE, nullptr));
}

void Session::send_shutdown_notice() {
  if (!fault_) check(nghttp2_submit_shutdown_notice(session_.get()));
}

std::int32_t Session::send_goaway() {
  if (last_admitted_) return *last_admitted_;
  last_admitted_ = nghttp2_session_get_last_proc_stream_id(session_.get());
  if (!fault_) {
    check(nghttp2_submit_goaway(session_.get(), NGHTTP2_FLAG_NONE, *last_admitted_,
                                NGHTTP2_NO_ERROR, nullptr, 0));
  }
  return *last_admitted_;
}

/// By hand, since a session that has failed must not be driven any further.
void Session::announce(ErrorCode code, std::string_view why) {
  if (std::exchange(has_said_goodbye_, true) && code == ErrorCode::no_error) return;
  why = why.substr(0, 256);
  const auto length = static_cast<std::uint32_t>(8 + why.size());
  tail_.write<std::uint32_t>((length << 8) | NGHTTP2_GOAWAY).write_zeros(5);
  tail_.write<std::int32_t>(
      last_admitted_.value_or(nghttp2_session_get_last_proc_stream_id(session_.get())));
  tail_.write<std::uint32_t>(std::to_underlying(code)).write(why);
}

bool Session::takes_requests() const noexcept {
  return !fault_ && nghttp2_session_check_request_allowed(session_.get()) != 0;
}

bool Session::frame_output() {
  while (!fault_) {
    const std::uint8_t* data = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_.get(), &data);
    check(size);
    if (size > 0) tail_.write(span_of(data, static_cast<std::size_t>(size)));
    if (!pieces_.empty() || tail_.size() >= batch_size) return true;
    if (size <= 0) break;
  }
  guard_.note_all_sent();
  return false;
}

Bytes Session::take_output() { return pieces_.empty() ? tail_.freeze() : pieces_.pop(); }

std::int64_t Session::measure_data(WireStream& stream, std::size_t room, std::uint32_t& flags) {
  const std::size_t size = std::min(room, stream.body.size());
  if (size == 0 && !stream.ends) {
    stream.is_deferred = true;
    return NGHTTP2_ERR_DEFERRED;
  }
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (stream.ends && size == stream.body.size()) {
    flags |= NGHTTP2_DATA_FLAG_EOF;
    if (const auto fields = fields_.begin().add_all(stream.trailers).span(); !fields.empty()) {
      flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      check(nghttp2_submit_trailer(session_.get(), stream.id, fields.data(), fields.size()));
    }
  }
  return static_cast<std::int64_t>(size);
}

/// Says whether the batch has room for more.
bool Session::frame_data(WireStream& stream, const std::uint8_t* header, std::size_t size) {
  tail_.write(span_of(header, frame_header_size));
  data_framed_ += size;
  last_found_ = &stream;
  while (size > 0) {
    Bytes piece = stream.body.pop(size);
    size -= piece.size();
    if (piece.size() <= max_joined) {
      tail_.write(piece);
    } else {
      pieces_.push(tail_.freeze());
      pieces_.push(without_footprint(std::move(piece)));
    }
  }
  return pieces_.empty() && tail_.size() < batch_size;
}

void Session::on_framed(const nghttp2_frame& frame) {
  switch (frame.hd.type) {
    case NGHTTP2_HEADERS:
    case NGHTTP2_DATA:
      if (WireStream* stream = find(frame.hd.stream_id)) note_framed(*stream, frame.hd);
      return;
    case NGHTTP2_RST_STREAM: {
      history_.dismiss(frame.hd.stream_id);
      WireStream* const stream = find(frame.hd.stream_id);
      if (stream && stream->was_reset) return;
      if (stream) stream->was_at_fault = true;
      guard_.note_reply_sent();
      // Those are this side's own, for a stream that has closed meanwhile.
      if (frame.rst_stream.error_code != NGHTTP2_NO_ERROR) guard_.count_reset();
      return;
    }
    case NGHTTP2_PING:
    case NGHTTP2_SETTINGS:
      if ((frame.hd.flags & NGHTTP2_FLAG_ACK) != 0) guard_.note_reply_sent();
      return;
    case NGHTTP2_GOAWAY:
      return note_goaway(frame.goaway);
    default:
      return;
  }
}

void Session::note_goaway(const nghttp2_goaway& frame) {
  if (frame.error_code != NGHTTP2_NO_ERROR) {
    const auto code = static_cast<ErrorCode>(frame.error_code);
    std::string text = has_settings_ ? "the peer has broken the protocol: "
                                     : "the peer does not speak this protocol: ";
    text += make_error_code(code).message();
    if (frame.opaque_data_len > 0) {
      text.append(": ").append(reinterpret_cast<const char*>(frame.opaque_data),
                               frame.opaque_data_len);
    }
    fault_ = {
        .code = code, .error = {Errc::malformed_input, std::move(text)}, .is_announced = true};
  } else if (frame.last_stream_id == INT32_MAX) {
    // Only now, since a PING would overtake the notice.
    check(nghttp2_submit_ping(session_.get(), NGHTTP2_FLAG_NONE, shutdown_ping.data()));
  } else {
    has_said_goodbye_ = true;
  }
}

void Session::note_framed(WireStream& stream, const nghttp2_frame_hd& frame) {
  const bool is_data = frame.type == NGHTTP2_DATA;
  is_data ? guard_.note_data() : guard_.note_head();
  stream.has_begun = true;
  stream.has_ended = (frame.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  stream.framed = stream.has_ended ? stream.taken : stream.framed + (is_data ? frame.length : 1);

  auto waiter = stream.waiters.begin();
  for (; waiter != stream.waiters.end() && waiter->position <= stream.framed; ++waiter) {
    completions_.push_back(std::move(waiter->done));
  }
  stream.waiters.erase(stream.waiters.begin(), waiter);

  if (!stream.reset_when_framed || stream.has_unframed()) return;
  if (stream.has_ended && nghttp2_session_get_stream_remote_close(session_.get(), stream.id) == 1) {
    return;
  }
  reset(stream, *stream.reset_when_framed);
}

}  // namespace seine::http2::detail
