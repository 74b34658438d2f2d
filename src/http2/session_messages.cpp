// From a peer's HEADERS and DATA to the parts of its messages.

#include <algorithm>

#include "seine/base/log.hpp"
#include "session.hpp"

namespace seine::http2::detail {
namespace {

using Kind = FieldReader::Kind;

/// The padding, with the byte that gives its size.
constexpr std::size_t max_padding = 256;

constexpr std::string_view wrong_length =
    "the body differs from its content-length, or may not come here";
constexpr std::string_view wrong_end = "a block of fields ends the message too early or not at all";

[[noreturn, gnu::cold]] void forbid_padding() {
  throw Violation{ErrorCode::protocol_error, "a frame's padding is longer than the frame"};
}

}  // namespace

void Session::begin_fields() {
  if (frame_.type == FrameType::headers) {
    ++field_blocks_;
    block_ = {.id = frame_.id, .ends_stream = frame_.has(flag::end_stream)};
    return;
  }
  const std::size_t limit = settings_.http.limits.max_header_bytes;
  if (++block_.continuations <= (limit / max_frame_size) + 4) return;
  throw Fault{.code = ErrorCode::enhance_your_calm,
              .error = {Errc::frame_too_long,
                        with_option("a block of fields has too many CONTINUATION frames",
                                    "max_header_bytes", limit)}};
}

void Session::take_fields(Bytes& payload) {
  if (frame_.type == FrameType::headers) {
    const std::size_t least =
        (frame_.has(flag::padded) ? 1U : 0U) + (frame_.has(flag::priority) ? 5U : 0U);
    require_length(std::max(frame_.length, least));
    const std::size_t padding = frame_.has(flag::padded) ? payload.read<std::uint8_t>() : 0;
    if (frame_.has(flag::priority)) take_priority(payload);
    if (padding > payload.size()) forbid_padding();
    payload.truncate(payload.size() - padding);
    choose_kind();
    if (block_.kind) reader_.begin(*block_.kind);
  }

  const bool ends_block = frame_.has(flag::end_headers);
  while (const std::optional<http::Field> field = decoder_.next(payload, ends_block)) {
    const auto verdict = block_.kind ? reader_.add(*field) : FieldReader::Verdict::go_on;
    if (verdict == FieldReader::Verdict::go_on) continue;
    block_.kind.reset();
    if (verdict == FieldReader::Verdict::malformed) {
      refuse_malformed(block_.id, reader_.complaint());
    } else {
      if (WireStream* stream = find(block_.id)) events_.emplace_back(stream, reader_.take());
      refuse_stream(block_.id, ErrorCode::enhance_your_calm);
    }
  }
  if (!ends_block) return;
  if (block_.kind) end_fields();
  block_.id = 0;
}

/// Decides what the block that begins is, if it is not to be ignored.
void Session::choose_kind() {
  const std::int32_t id = block_.id;
  if (settings_.is_server && history_.begin(id)) {
    last_id_ = id;
    if (last_admitted_) return guard_.count_empty_frame();
    if (streams_.size() >= settings_.max_streams) {
      // The client may have ended a stream whose reset is still queued here.
      if (awaits_settings_ack_ || has_queued_reset_)
        return refuse_stream(id, ErrorCode::refused_stream);
      throw Violation{ErrorCode::protocol_error, "more streams are open than option max_streams"};
    }
    history_.accept(id);
    last_taken_ = id;
    block_.kind = Kind::request;
    return;
  }
  if (is_idle(id)) {
    throw Violation{ErrorCode::protocol_error, "a HEADERS is for a stream that cannot be opened"};
  }
  if (const WireStream* stream = find(id)) {
    const WireStream::Framing& framing = stream->framing;
    if (framing.has_peer_end) {
      throw Violation{ErrorCode::stream_closed, "a HEADERS came after the end of its message"};
    }
    block_.kind = framing.has_peer_head ? Kind::trailers
                  : framing.is_connect  ? Kind::response_to_connect
                                        : Kind::response;
    return;
  }
  const StreamHistory::Past past = history_.past_of(id);
  if (past == StreamHistory::Past::unknown) return guard_.count_empty_frame();
  const bool is_closed = past == StreamHistory::Past::closed;
  throw Fault{.code = is_closed ? ErrorCode::stream_closed : ErrorCode::protocol_error,
              .error = {Errc::malformed_input,
                        is_closed ? "a HEADERS came for a stream that has closed"
                                  : "a new stream has a lower id than an earlier one"}};
}

void Session::end_fields() {
  const std::int32_t id = block_.id;
  const bool is_request = block_.kind == Kind::request;
  const bool is_trailers = block_.kind == Kind::trailers;
  // This side may have reset it between the frames of the block.
  WireStream* stream = is_request ? nullptr : find(id);
  if (!is_request && !stream) return;
  Message message = reader_.take();
  if (!message) return refuse_malformed(id, reader_.complaint());

  const FieldReader::Facts& facts = reader_.facts();
  const bool is_interim = facts.status >= 100 && facts.status < 200;
  if (block_.ends_stream ? is_interim : is_trailers) return refuse_malformed(id, wrong_end);
  std::optional<std::uint64_t> length = facts.length;
  if (is_trailers) {
    length = stream->framing.length_left;
  } else if (!is_request && (stream->framing.is_head || facts.status == 304 ||
                             (facts.status == 204 && !stream->framing.is_connect))) {
    length = 0;
  }
  if (block_.ends_stream && length > 0U) return refuse_malformed(id, wrong_length);

  if (is_request) {
    // A GOAWAY may have left it out between the frames of the block.
    if (id > last_admitted_.value_or(INT32_MAX)) return;
    stream = &make_stream_();
    stream->id = id;
    stream->has_begun = true;
    stream->framing.urgency = facts.urgency;
    streams_.add(id, *stream);
  }
  stream->framing.has_peer_head = !is_interim;
  stream->framing.length_left = length;
  guard_.note_head();
  const bool adds_end = block_.ends_stream && !message.is<http::End>();
  events_.emplace_back(stream, std::move(message));
  if (adds_end) events_.emplace_back(stream, http::End{});
  if (block_.ends_stream) end_peer_message(*stream);
}

void Session::begin_data() {
  const std::int32_t id = frame_.id;
  if (is_idle(id)) {
    throw Violation{ErrorCode::protocol_error, "a DATA is for a stream that has not begun"};
  }
  const auto length = static_cast<std::int64_t>(frame_.length);
  unreturned_ += length;
  if (unreturned_ > own_window_) {
    throw Violation{ErrorCode::flow_control_error, "a DATA passes the connection's window"};
  }
  WireStream* const stream = find(id);
  awaits_pad_length_ = frame_.has(flag::padded);
  const bool may_be_empty = frame_.length <= (awaits_pad_length_ ? max_padding : 0);
  if (may_be_empty && !(stream && frame_.has(flag::end_stream))) guard_.count_empty_frame();

  if (!stream) {
    if (history_.past_of(id) == StreamHistory::Past::closed) {
      refuse_stream(id, ErrorCode::stream_closed);
    }
  } else if (stream->framing.has_peer_end) {
    throw Violation{ErrorCode::stream_closed, "a DATA came after the end of its message"};
  } else {
    stream->framing.unreturned += length;
    const std::int64_t window =
        std::max(acknowledged_window_, static_cast<std::int64_t>(settings_.stream_window));
    if (length > 0 && stream->framing.unreturned > window) {
      refuse_stream(id, ErrorCode::flow_control_error);
    }
  }
  if (awaits_pad_length_ && frame_.length == 0) forbid_padding();
  if (!awaits_pad_length_) admit_data(0);
}

/// For the whole frame at once, so that the verdict does not depend on how it was read.
void Session::admit_data(std::size_t padding) {
  if (padding > frame_.length) forbid_padding();
  data_left_ = frame_.length - padding;
  WireStream* const stream = find(frame_.id);
  if (!stream) return;
  if (data_left_ > 0) guard_.note_data();
  std::optional<std::uint64_t>& left = stream->framing.length_left;
  if (!stream->framing.has_peer_head || (left && data_left_ > *left)) {
    return refuse_malformed(frame_.id, wrong_length);
  }
  if (left) *left -= data_left_;
  if (padding > 0) give_window(*stream, padding);
}

void Session::read_data(Bytes& input) {
  if (awaits_pad_length_) {
    if (input.empty()) return;
    awaits_pad_length_ = false;
    padding_left_ = input.read<std::uint8_t>();
    admit_data(padding_left_ + 1);
  }
  WireStream* const stream = find(frame_.id);
  Bytes piece = input.take(std::min(input.size(), data_left_));
  data_left_ -= piece.size();
  if (stream && !piece.empty()) events_.emplace_back(stream, std::move(piece));
  if (data_left_ > 0) return;

  const std::size_t padding = std::min(input.size(), padding_left_);
  input.skip(padding);
  padding_left_ -= padding;
  if (padding_left_ > 0) return;
  is_in_frame_ = false;
  if (!stream || !frame_.has(flag::end_stream)) return;
  if (stream->framing.length_left > 0U) return refuse_malformed(frame_.id, wrong_length);
  events_.emplace_back(stream, http::End{});
  end_peer_message(*stream);
}

void Session::end_peer_message(WireStream& stream) {
  stream.framing.has_peer_end = true;
  if (stream.has_ended) close(stream, ErrorCode::no_error);
}

void Session::give_window(WireStream& stream, std::size_t count) {
  stream.framing.returnable += static_cast<std::int64_t>(count);
  if (!fault_ && owes_window(stream)) touch(stream);
}

void Session::refuse_malformed(std::int32_t id, std::string_view why) {
  if (WireStream* const stream = find(id)) {
    stream->complaint = std::make_unique<std::string>(why);
  } else if (is_logged(LogLevel::debug)) {
    // No handler hears of it, and a reset has no room for words.
    log(LogLevel::debug, "HTTP/2 stream " + std::to_string(id) + ": " + std::string(why));
  }
  refuse_stream(id, ErrorCode::protocol_error);
}

void Session::refuse_stream(std::int32_t id, ErrorCode code) {
  guard_.count_reply();
  turn_away(id, code);
}

}  // namespace seine::http2::detail
