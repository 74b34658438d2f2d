// From what streams give to frames.

#include <algorithm>
#include <functional>

#include "session.hpp"

namespace seine::http2::detail {
namespace {

/// About this much is framed between two looks at whether the connection takes more.
constexpr std::size_t batch_size = std::size_t{16} << 10;

/// Up to this size, a piece is copied behind its frame's header, which costs less than another
/// write.
constexpr std::size_t max_joined = 1024;

/// For a head and a short body, so that the buffer seldom has to grow.
constexpr std::size_t usual_response_size = 256;

/// A channel copies a slice that would pin a far larger block. Only a few frames of a body wait
/// there at a time, so that would spare nothing.
Bytes without_footprint(Bytes slice) {
  if (!slice.is_sparse()) return slice;
  const std::span<const std::byte> memory = slice.span();
  return Bytes::adopt(memory, [owner = std::move(slice)] {});
}

void write_window_update(Buffer& out, std::int32_t id, std::int64_t increment) {
  FrameHeader{.length = 4, .type = FrameType::window_update, .id = id}
      .write(out)
      .write<std::uint32_t>(static_cast<std::uint32_t>(increment));
}

void write_goaway(Buffer& out, std::int32_t last_id, ErrorCode code, std::string_view why = {}) {
  FrameHeader{.length = 8 + why.size(), .type = FrameType::goaway}.write(out);
  out.write<std::int32_t>(last_id).write<std::uint32_t>(std::to_underlying(code)).write(why);
}

}  // namespace

void Session::send_head(WireStream& stream, bool ends) {
  ++stream.taken;
  stream.ends = ends;
  if (fault_ || stream.is_closed || stream.framing.reset) return;
  try {
    touch(stream);
    write_fields(queued_, stream.id, ends);
  } catch (...) {
    // The encoder's table is no longer the peer's.
    fault_ = {ErrorCode::internal_error, Error::from_current_exception()};
  }
  ++stream.framing.queued_heads;
  stream.framing.is_end_queued = ends;
}

bool Session::send_request(WireStream& stream, std::string_view method, bool ends) {
  if (!takes_requests()) return false;
  streams_.add(last_id_ + 2, stream);
  stream.id = last_id_ += 2;
  stream.framing.is_head = method == "HEAD";
  stream.framing.is_connect = method == "CONNECT";
  send_head(stream, ends);
  return true;
}

void Session::write_fields(Buffer& out, std::int32_t id, bool ends) {
  const std::size_t start = out.size();
  FrameHeader header{
      .type = FrameType::headers, .flags = ends ? flag::end_stream : flag::none, .id = id};
  header.write(out, usual_response_size - frame_header_size);
  encoder_.encode(fields_.span(), out);
  header.length = out.size() - start - frame_header_size;
  if (header.length <= max_frame_size) [[likely]] {
    header.flags |= flag::end_headers;
    return header.set(out, start);
  }

  // What comes before stays in place, since it may be long.
  Bytes block = Bytes::copy_of(out.view().substr(start + frame_header_size));
  Bytes before = out.freeze();
  before.truncate(start);
  out = Buffer(std::move(before));
  for (; !block.empty(); header = {.type = FrameType::continuation, .id = id}) {
    header.length = std::min(block.size(), max_frame_size);
    if (header.length == block.size()) header.flags |= flag::end_headers;
    header.write(out).write(block.take(header.length));
  }
}

void Session::send_piece(WireStream& stream, Bytes piece) {
  const std::size_t size = piece.size();
  touch(stream);
  stream.body.push(std::move(piece));
  stream.taken += size;
  stream.given_in_turn += size;
}

void Session::send_end(WireStream& stream, http::Headers trailers) {
  if (stream.ends) return;
  touch(stream);
  stream.ends = true;
  ++stream.taken;
  stream.trailers = std::move(trailers);
}

void Session::complete_when_framed(WireStream& stream, Completion done) {
  if (stream.has_unframed()) return stream.waiters.push_back({stream.taken, std::move(done)});
  completions_.push_back(std::move(done));
}

void Session::reset(WireStream& stream, ErrorCode code) {
  if (stream.is_closed || stream.was_reset) return;
  if (!fault_ && !stream.framing.reset) queue_reset(stream.id, code);
  stream.was_reset = true;
}

void Session::reset_when_framed(WireStream& stream, ErrorCode code) {
  if (!stream.has_unframed()) return reset(stream, code);
  if (!stream.reset_when_framed) stream.reset_when_framed = code;
}

void Session::turn_away(std::int32_t id, ErrorCode code) {
  WireStream* const stream = streams_.find(id);
  if (fault_ || (stream && stream->framing.reset)) return;
  queue_reset(id, code);
  if (stream) stream->was_at_fault = true;
  count_reset();
}

void Session::queue_reset(std::int32_t id, ErrorCode code) {
  WireStream* const stream = streams_.find(id);
  if (stream) touch(*stream);
  FrameHeader{.length = 4, .type = FrameType::reset, .id = id}.write(queued_).write<std::uint32_t>(
      std::to_underlying(code));
  history_.dismiss(id);
  if (!stream) return;
  stream->framing.reset = code;
  has_queued_reset_ = true;
}

void Session::queue_ping(std::string_view payload, std::uint8_t flags) {
  FrameHeader{.length = payload.size(), .type = FrameType::ping, .flags = flags}
      .write(queued_)
      .write(payload);
}

void Session::send_ping() { queue_ping(std::string_view("\0\0\0\0\0\0\0\0", 8), flag::none); }

void Session::send_shutdown_notice() {
  if (last_admitted_) return;
  write_goaway(queued_, INT32_MAX, ErrorCode::no_error);
  queue_ping(shutdown_ping, flag::none);
}

std::int32_t Session::send_goaway() {
  if (!last_admitted_) {
    write_goaway(queued_, last_taken_, ErrorCode::no_error);
    last_admitted_ = last_taken_;
  }
  return *last_admitted_;
}

void Session::announce(ErrorCode code, std::string_view why) {
  if (std::exchange(has_said_goodbye_, true) && code == ErrorCode::no_error) return;
  write_goaway(tail_, last_taken_, code, why.substr(0, 256));
}

bool Session::frame_output() {
  if (violation_ && !fault_) {
    const auto [code, what] = *violation_;
    const std::string text = has_settings_ ? "the peer has broken the protocol: "
                                           : "the peer does not speak this protocol: ";
    fault_ = {code, {Errc::malformed_input, text + make_error_code(code).message() + ": " + what}};
  }
  while (!fault_) {
    frame_queued();
    if (ready_.empty() || window_ <= 0) break;
    if (!pieces_.empty() || tail_.size() >= batch_size) return true;
    WireStream* const stream = find(ready_.front().id);
    if (stream && !stream->body.empty() && window_of(*stream) > 0) {
      frame_data(*stream);
      if (!stream->body.empty()) continue;
    }
    if (stream) {
      stream->framing.is_ready = false;
      stream->given_in_turn = stream->body.size();
    }
    std::ranges::pop_heap(ready_, std::greater());
    ready_.pop_back();
  }
  return false;
}

/// All that no window holds up.
void Session::frame_queued() {
  while (!queued_.empty() || !touched_.empty()) {
    if (tail_.empty()) {
      tail_ = std::move(queued_);
    } else {
      tail_.write(queued_.freeze());
    }
    guard_.note_all_sent();
    has_queued_reset_ = false;
    has_said_goodbye_ = last_admitted_.has_value();
    // Those that `settle` touches have a reset in the next queue.
    const std::size_t count = touched_.size();
    for (std::size_t i = 0; i < count; ++i) {
      if (WireStream* stream = streams_.find(touched_[i])) settle(*stream);
    }
    touched_.erase(touched_.begin(), touched_.begin() + static_cast<std::ptrdiff_t>(count));
  }
  // Without waiting for the handlers, or a stream that is not read would hold up its siblings.
  if (unreturned_ >= own_window_ / 2) write_window_update(tail_, 0, std::exchange(unreturned_, 0));
}

void Session::settle(WireStream& stream) {
  WireStream::Framing& framing = stream.framing;
  framing.is_touched = false;
  const std::optional<ErrorCode> queued_reset = framing.reset;
  if (framing.queued_heads > 0) {
    guard_.note_head();
    stream.has_begun = true;
    stream.framed += std::exchange(framing.queued_heads, 0);
    if (!queued_reset) note_framed(stream, framing.is_end_queued);
  }
  if (queued_reset) return close(stream, *queued_reset);
  if (stream.is_closed || framing.reset) return;

  if (owes_window(stream)) {
    write_window_update(tail_, stream.id, framing.returnable);
    framing.unreturned -= std::exchange(framing.returnable, 0);
  }
  if (stream.body.empty()) {
    if (stream.ends && !stream.has_ended) frame_data(stream);
  } else if (!framing.is_ready) {
    make_ready(stream);
  }
}

void Session::make_ready(WireStream& stream) {
  // While the connection's window is shut, nothing else removes those that have closed.
  if (ready_.size() > 2 * streams_.size() + 64) {
    std::erase_if(ready_, [this](const Ready& entry) { return !streams_.find(entry.id); });
    std::ranges::make_heap(ready_, std::greater());
  }
  ready_.push_back({.urgency = stream.framing.urgency, .arrival = ++arrivals_, .id = stream.id});
  std::ranges::push_heap(ready_, std::greater());
  stream.framing.is_ready = true;
}

bool Session::owes_window(const WireStream& stream) const noexcept {
  const WireStream::Framing& framing = stream.framing;
  return framing.returnable >= std::max<std::int64_t>(acknowledged_window_ / 2, 1) &&
         !framing.has_peer_end;
}

/// One frame of the body, and the stream's end if that is due.
void Session::frame_data(WireStream& stream) {
  const std::int64_t room = std::max<std::int64_t>(std::min(window_, window_of(stream)), 0);
  const std::size_t size =
      std::min({stream.body.size(), max_frame_size, static_cast<std::size_t>(room)});
  const bool is_end = stream.ends && size == stream.body.size();
  const bool has_trailers = is_end && !stream.trailers.empty() &&
                            !fields_.begin().add_all(stream.trailers).span().empty();
  if (size > 0 || !has_trailers) {
    const std::uint8_t flags = is_end && !has_trailers ? flag::end_stream : flag::none;
    FrameHeader{.length = size, .flags = flags, .id = stream.id}.write(tail_, 0);
  }
  for (std::size_t left = size; left > 0;) {
    Bytes piece = stream.body.pop(left);
    left -= piece.size();
    if (piece.size() <= max_joined) {
      tail_.write(piece);
    } else {
      pieces_.push(tail_.freeze());
      pieces_.push(without_footprint(std::move(piece)));
    }
  }
  if (has_trailers) write_fields(tail_, stream.id, /*ends=*/true);
  window_ -= static_cast<std::int64_t>(size);
  stream.framing.window_gain -= static_cast<std::int64_t>(size);
  data_framed_ += size;
  stream.framed += size;
  guard_.note_data();
  note_framed(stream, is_end);
}

void Session::note_framed(WireStream& stream, bool is_end) {
  stream.has_ended = is_end;
  if (is_end) stream.framed = stream.taken;

  auto waiter = stream.waiters.begin();
  for (; waiter != stream.waiters.end() && waiter->position <= stream.framed; ++waiter) {
    completions_.push_back(std::move(waiter->done));
  }
  stream.waiters.erase(stream.waiters.begin(), waiter);

  if (is_end && stream.framing.has_peer_end) return close(stream, ErrorCode::no_error);
  if (stream.reset_when_framed && !stream.has_unframed()) reset(stream, *stream.reset_when_framed);
}

}  // namespace seine::http2::detail
