// From a peer's bytes to events.

#include <algorithm>
#include <cstring>

#include "seine/base/log.hpp"
#include "seine/base/text.hpp"
#include "session.hpp"

namespace seine::http2::detail {
namespace {

constexpr std::size_t max_frame_size = 16384;

/// The padding, with the byte that gives its size.
constexpr std::uint32_t max_padding = 256;

std::uint32_t big_endian(const std::uint8_t* bytes, std::size_t size) noexcept {
  std::uint32_t value = 0;
  for (const std::uint8_t byte : std::span(bytes, size)) value = (value << 8) | byte;
  return value;
}

GoingAway going_away(const nghttp2_goaway& frame) {
  if (frame.error_code == NGHTTP2_NO_ERROR) return {};
  // The streams that it admits may have been acted on, whatever the code.
  const std::error_code code = frame.error_code == NGHTTP2_REFUSED_STREAM
                                   ? ErrorCode::protocol_error
                                   : static_cast<ErrorCode>(frame.error_code);
  std::string text = "the peer has ended the connection with " + code.message();
  if (frame.opaque_data_len > 0) {
    text += ": " + quote({reinterpret_cast<const char*>(frame.opaque_data), frame.opaque_data_len});
  }
  return {Error(code, std::move(text))};
}

}  // namespace

/// One frame at a time, since nghttp2 tells nothing of the frames that it ignores.
void Session::receive(Bytes input) {
  const SliceBatch batch(input);
  input_ = std::move(input);
  try {
    while (!input_.empty() && !fault_) {
      const std::size_t size = scan(input_.span());
      check(nghttp2_session_mem_recv(session_.get(),
                                     reinterpret_cast<const std::uint8_t*>(input_.data()), size));
      input_.skip(size);
    }
  } catch (const Fault& fault) {
    fault_ = fault;
  }
  input_ = {};
}

/// Gives how many bytes at the front of `input` are of one frame.
std::size_t Session::scan(std::span<const std::byte> input) {
  std::size_t size = 0;
  if (payload_left_ == 0) {
    size = std::min(input.size(), frame_header_size - header_filled_);
    std::memcpy(header_bytes_.data() + header_filled_, input.data(), size);
    header_filled_ = (header_filled_ + size) % frame_header_size;
    if (header_filled_ > 0) return size;
    frame_ = {.length = big_endian(header_bytes_.data(), 3),
              .type = header_bytes_[3],
              .flags = header_bytes_[4],
              .id = static_cast<std::int32_t>(big_endian(&header_bytes_[5], 4) & INT32_MAX)};
    payload_left_ = frame_.length;
    inspect_frame();
  }
  const std::size_t payload = std::min(input.size() - size, payload_left_);
  payload_left_ -= payload;
  if (frame_.type == NGHTTP2_PRIORITY) inspect_priority(input.subspan(size, payload));
  return size + payload;
}

void Session::inspect_frame() {
  const bool wants_reply = (frame_.flags & NGHTTP2_FLAG_ACK) == 0;
  switch (frame_.type) {
    case NGHTTP2_HEADERS:
      return inspect_headers();
    case NGHTTP2_DATA:
      return inspect_data();
    case NGHTTP2_RST_STREAM:
      // Only a server has work that a reset can waste.
      if (const WireStream* stream = find(frame_.id); !stream || stream->has_ended) {
        guard_.count_empty_frame();
      } else if (settings_.is_server) {
        guard_.count_reset();
      }
      return;
    case NGHTTP2_PING:
      if (wants_reply) guard_.count_reply();
      return;
    case NGHTTP2_SETTINGS:
      if (!wants_reply) return;
      guard_.count_reply();
      return guard_.count_empty_frame();
    case NGHTTP2_CONTINUATION:
      return inspect_continuation();
    case NGHTTP2_WINDOW_UPDATE:
      return;
    default:
      return guard_.count_empty_frame();
  }
}

void Session::inspect_headers() {
  ++field_blocks_;
  continuations_ = 0;
  if ((settings_.is_server && history_.begin(frame_.id)) ||
      nghttp2_session_find_stream(session_.get(), frame_.id)) {
    return;
  }
  const StreamHistory::Past past = history_.past_of(frame_.id);
  if (past == StreamHistory::Past::unknown) return guard_.count_empty_frame();
  const bool is_closed = past == StreamHistory::Past::closed;
  throw Fault{.code = is_closed ? ErrorCode::stream_closed : ErrorCode::protocol_error,
              .error = {Errc::malformed_input,
                        is_closed ? "a HEADERS came for a stream that has closed"
                                  : "a new stream has a lower id than an earlier one"}};
}

void Session::inspect_continuation() {
  const std::size_t limit = settings_.http.limits.max_header_bytes;
  if (++continuations_ <= (limit / max_frame_size) + 4) return;
  throw Fault{.code = ErrorCode::enhance_your_calm,
              .error = {Errc::frame_too_long,
                        with_option("a block of fields has too many CONTINUATION frames",
                                    "max_header_bytes", limit)}};
}

/// nghttp2 does not look into these, since it has been told to keep no tree of priorities.
void Session::inspect_priority(std::span<const std::byte> part) {
  constexpr std::uint32_t size = 5;
  if (frame_.length != size) return;
  for (const std::byte byte : part) priority_ = (priority_ << 8) | std::to_integer<unsigned>(byte);
  const auto dependency = static_cast<std::int32_t>((priority_ >> 8) & INT32_MAX);
  if (payload_left_ > 0 || (frame_.id != 0 && frame_.id != dependency)) return;
  throw Fault{.code = ErrorCode::protocol_error,
              .error = {Errc::malformed_input, frame_.id == 0 ? "a PRIORITY is for no stream"
                                                              : "a stream depends on itself"}};
}

void Session::inspect_data() {
  const bool is_open = nghttp2_session_find_stream(session_.get(), frame_.id) != nullptr;
  const bool may_be_empty =
      frame_.length <= ((frame_.flags & NGHTTP2_FLAG_PADDED) != 0 ? max_padding : 0);
  if (may_be_empty && !(is_open && (frame_.flags & NGHTTP2_FLAG_END_STREAM) != 0)) {
    guard_.count_empty_frame();
  }
  if (!is_open && history_.past_of(frame_.id) == StreamHistory::Past::closed) {
    history_.dismiss(frame_.id);
    guard_.count_reply();
    turn_away(frame_.id, ErrorCode::stream_closed);
  }
}

bool Session::is_in_fields() const noexcept {
  return (frame_.type == NGHTTP2_HEADERS || frame_.type == NGHTTP2_CONTINUATION) &&
         (payload_left_ > 0 || (frame_.flags & NGHTTP2_FLAG_END_HEADERS) == 0);
}

void Session::on_begin_fields() {
  history_.accept(frame_.id);
  reader_.begin();
}

/// If it gives false, nghttp2 decodes the rest of the block only to keep its table in step.
bool Session::on_field(std::int32_t id, std::string_view name, std::string_view value) {
  const FieldReader::Verdict verdict = reader_.add(name, value);
  if (verdict == FieldReader::Verdict::go_on) return true;
  verdict == FieldReader::Verdict::malformed ? refuse_malformed(id) : refuse_oversized(id);
  return false;
}

void Session::refuse_malformed(std::int32_t id) {
  complain(id, reader_.complaint());
  turn_away(id, ErrorCode::protocol_error);
}

void Session::refuse_oversized(std::int32_t id) {
  if (WireStream* const stream = find(id)) events_.emplace_back(stream, reader_.take());
  turn_away(id, ErrorCode::enhance_your_calm);
}

void Session::on_fields(const nghttp2_headers& frame) {
  const std::int32_t id = frame.hd.stream_id;
  Message message = reader_.take();
  if (!message) return refuse_malformed(id);
  WireStream* stream = nullptr;
  if (frame.cat == NGHTTP2_HCAT_REQUEST) {
    stream = &make_stream_();
    stream->id = id;
    stream->has_begun = true;
    check(nghttp2_session_set_stream_user_data(session_.get(), id, stream));
  } else {
    stream = find(id);
    if (!stream) return;
  }
  guard_.note_head();
  const bool adds_end = (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0 && !message.is<http::End>();
  events_.emplace_back(stream, std::move(message));
  if (adds_end) events_.emplace_back(stream, http::End{});
}

void Session::on_data(std::int32_t id, const std::uint8_t* data, std::size_t size) {
  // At once, or a stream that is not read would hold up its siblings.
  check(nghttp2_session_consume_connection(session_.get(), size));
  if (WireStream* stream = find(id)) {
    const std::ptrdiff_t offset = reinterpret_cast<const std::byte*>(data) - input_.data();
    events_.emplace_back(stream, input_.slice(static_cast<std::size_t>(offset), size));
  }
}

void Session::give_window(const WireStream& stream, std::size_t count) {
  if (!fault_) check(nghttp2_session_consume_stream(session_.get(), stream.id, count));
}

void Session::on_frame(const nghttp2_frame& frame) {
  const bool is_ack = (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0;
  switch (frame.hd.type) {
    case NGHTTP2_HEADERS:
      return on_fields(frame.headers);
    case NGHTTP2_DATA:
      // Once for the frame, so that the budget does not depend on how it was read.
      if (frame.hd.length > frame.data.padlen) guard_.note_data();
      if ((frame.hd.flags & NGHTTP2_FLAG_END_STREAM) == 0) return;
      if (WireStream* stream = find(frame.hd.stream_id)) events_.emplace_back(stream, http::End{});
      return;
    case NGHTTP2_WINDOW_UPDATE:
      if (WireStream* stream = find(frame.hd.stream_id); stream && stream->awaits_window) {
        stream->awaits_window = false;
        events_.emplace_back(stream, WindowGrew{});
      }
      return;
    case NGHTTP2_SETTINGS:
      has_settings_ = true;
      if (!is_ack) events_.emplace_back(nullptr, SettingsCame{});
      return;
    case NGHTTP2_PING:
      if (is_ack && std::ranges::equal(frame.ping.opaque_data, shutdown_ping)) {
        events_.emplace_back(nullptr, ShutdownNoticed{});
      }
      return;
    case NGHTTP2_GOAWAY:
      events_.emplace_back(nullptr, going_away(frame.goaway));
      return;
    default:
      return;
  }
}

/// nghttp2 names the field only in its text, which also has the value. That may be a secret.
void Session::note_bad_field(std::string_view text) {
  constexpr std::string_view before = "name: [";
  const std::size_t start = text.find(before);
  if (start == std::string_view::npos) return;
  text.remove_prefix(start + before.size());
  bad_field_ = quote(text.substr(0, text.find(']')));
}

void Session::on_bad_frame(const nghttp2_frame& frame, int error) {
  guard_.count_reply();
  const std::string name = std::exchange(bad_field_, {});
  if (error == NGHTTP2_ERR_HTTP_HEADER) {
    complain(frame.hd.stream_id,
             "the field " + name + " may not come here, or its name or value is not valid");
  } else if (error == NGHTTP2_ERR_HTTP_MESSAGING) {
    complain(frame.hd.stream_id,
             "a block of fields lacks a pseudo-field, or ends the message too early or not at all");
  } else {
    complain(frame.hd.stream_id, nghttp2_strerror(error));
  }
}

void Session::complain(std::int32_t id, std::string why) {
  if (WireStream* const stream = find(id)) {
    if (!stream->complaint) stream->complaint = std::make_unique<std::string>(std::move(why));
  } else if (is_logged(LogLevel::debug)) {
    // No handler hears of it, and a reset has no room for words.
    log(LogLevel::debug, "HTTP/2 stream " + std::to_string(id) + ": " + why);
  }
}

void Session::on_closed(std::int32_t id, std::uint32_t code) {
  WireStream* const stream = find(id);
  if (!stream) return;
  stream->is_closed = true;
  last_found_ = nullptr;
  events_.emplace_back(stream, Closed{static_cast<ErrorCode>(code)});
}

}  // namespace seine::http2::detail
