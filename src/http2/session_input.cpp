// From a peer's bytes to frames, and the frames that carry no message.

#include <algorithm>

#include "seine/base/text.hpp"
#include "session.hpp"

namespace seine::http2::detail {
namespace {

/// Each can cost a look at every stream.
constexpr std::size_t max_settings = 32;
constexpr std::size_t setting_size = 6;

[[noreturn, gnu::cold]] void forbid(const char* what, ErrorCode code = ErrorCode::protocol_error) {
  throw Violation{code, what};
}

GoingAway going_away(ErrorCode sent, std::string_view why) {
  if (sent == ErrorCode::no_error) return {};
  // The streams that it admits may have been acted on, whatever the code.
  const std::error_code code = sent == ErrorCode::refused_stream ? ErrorCode::protocol_error : sent;
  std::string text = "the peer has ended the connection with " + code.message();
  if (!why.empty()) text += ": " + quote(why);
  return {Error(code, std::move(text))};
}

}  // namespace

void Session::receive(Bytes input) try {
  const SliceBatch batch(input);
  while (!input.empty() && !fault_ && !violation_) {
    preface_left_ > 0 ? read_preface(input) : read_frame(input);
  }
} catch (const Violation& violation) {
  violation_ = violation;
} catch (const Fault& fault) {
  fault_ = fault;
} catch (...) {
  fault_ = {ErrorCode::internal_error, Error::from_current_exception()};
}

void Session::read_preface(Bytes& input) {
  const Bytes part = input.take(std::min(input.size(), preface_left_));
  if (!client_preface.substr(client_preface.size() - preface_left_).starts_with(part.view())) {
    throw Fault{ErrorCode::protocol_error,
                {Errc::malformed_input, "the client did not begin with the preface"}};
  }
  preface_left_ -= part.size();
}

/// Gives the next `size` bytes as `whole`, once they have all come.
bool Session::gather(Bytes& input, std::size_t size, Bytes& whole) {
  if (partial_.empty() && input.size() >= size) [[likely]] {
    whole = input.take(size);
    return true;
  }
  partial_.write(input.take(std::min(size - partial_.size(), input.size())));
  if (partial_.size() < size) return false;
  whole = partial_.freeze();
  return true;
}

void Session::read_frame(Bytes& input) {
  Bytes whole;
  if (!is_in_frame_) {
    if (!gather(input, frame_header_size, whole)) return;
    frame_ = FrameHeader::read(whole);
    is_in_frame_ = true;
    begin_frame();
  }
  if (frame_.type == FrameType::data) return read_data(input);
  if (!gather(input, frame_.length, whole)) return;
  is_in_frame_ = false;
  take_payload(whole);
}

/// Refuses and counts all that the header tells, without waiting for the payload.
void Session::begin_frame() {
  const bool is_ack = frame_.has(flag::ack);
  if (!has_settings_ && (frame_.type != FrameType::settings || is_ack)) {
    forbid("SETTINGS expected");
  }
  if (frame_.length > max_frame_size) forbid("a frame is too long", ErrorCode::frame_size_error);
  const bool continues = frame_.type == FrameType::continuation;
  if (continues != is_in_fields() || (continues && frame_.id != block_.id)) {
    forbid(is_in_fields() ? "a block of fields is interrupted"
                          : "a CONTINUATION continues nothing");
  }

  switch (frame_.type) {
    case FrameType::data:
      require_stream();
      return begin_data();
    case FrameType::headers:
    case FrameType::continuation:
      require_stream();
      return begin_fields();
    case FrameType::priority:
      require_length(5);
      return guard_.count_empty_frame();
    case FrameType::reset:
      require_stream();
      return require_length(4);
    case FrameType::settings:
      require_no_stream();
      require_length(is_ack ? 0 : frame_.length - frame_.length % setting_size);
      if (is_ack) return;
      if (frame_.length > max_settings * setting_size) {
        forbid("a SETTINGS has too many entries", ErrorCode::enhance_your_calm);
      }
      guard_.count_reply();
      return guard_.count_empty_frame();
    case FrameType::push_promise:
      forbid("a PUSH_PROMISE came, but push is off");
    case FrameType::ping:
      require_no_stream();
      require_length(8);
      return is_ack ? void() : guard_.count_reply();
    case FrameType::goaway:
      require_no_stream();
      require_length(std::max<std::size_t>(frame_.length, 8));
      return guard_.count_empty_frame();
    case FrameType::window_update:
      return require_length(4);
  }
  guard_.count_empty_frame();
}

void Session::require_stream() const {
  if (frame_.id == 0) forbid("a frame that needs a stream is for none");
}

void Session::require_no_stream() const {
  if (frame_.id != 0) forbid("a frame for the connection names a stream");
}

void Session::require_length(std::size_t length) const {
  if (frame_.length != length) {
    forbid("a frame has the wrong length for its type", ErrorCode::frame_size_error);
  }
}

void Session::take_payload(Bytes& payload) {
  switch (frame_.type) {
    case FrameType::headers:
    case FrameType::continuation:
      return take_fields(payload);
    case FrameType::priority:
      return take_priority(payload);
    case FrameType::reset:
      return take_reset(payload);
    case FrameType::settings:
      return frame_.has(flag::ack) ? take_settings_ack() : take_settings(payload);
    case FrameType::ping:
      return take_ping(payload);
    case FrameType::goaway:
      return take_goaway(payload);
    case FrameType::window_update:
      return take_window_update(payload);
    default:
      return;
  }
}

/// No tree of priorities is kept, so it is only checked.
void Session::take_priority(Bytes& payload) const {
  if (frame_.id == 0) forbid("a PRIORITY is for no stream");
  if (read_31_bits(payload) == frame_.id) forbid("a stream depends on itself");
  payload.skip(1);
}

void Session::take_reset(Bytes& payload) {
  if (is_idle(frame_.id)) forbid("a RST_STREAM is for a stream that has not begun");
  // Also one whose own reset is queued, since the peer now counts it as closed.
  WireStream* const stream = streams_.find(frame_.id);
  // Only a server has work that a reset can waste.
  if (!stream || stream->has_ended) {
    guard_.count_empty_frame();
  } else if (settings_.is_server) {
    guard_.count_reset();
  }
  const auto code = static_cast<ErrorCode>(payload.read<std::uint32_t>());
  if (stream) close(*stream, stream->framing.reset.value_or(code));
}

void Session::take_settings(Bytes& payload) {
  const std::int64_t window_before = peer_.stream_window;
  while (!payload.empty()) {
    const auto name = static_cast<SettingName>(payload.read<std::uint16_t>());
    apply_setting(name, payload.read<std::uint32_t>());
  }
  if (peer_.stream_window > window_before) {
    for (WireStream* stream : streams_.all()) {
      if (window_of(*stream) > max_window) {
        forbid("a SETTINGS makes a stream's window too large", ErrorCode::flow_control_error);
      }
      touch(*stream);
    }
  }
  FrameHeader{.type = FrameType::settings, .flags = flag::ack}.write(queued_);
  has_settings_ = true;
  events_.emplace_back(nullptr, SettingsCame{});
}

void Session::apply_setting(SettingName name, std::uint32_t value) {
  switch (name) {
    case SettingName::header_table_size:
      return encoder_.set_table_limit(value);
    case SettingName::enable_push:
      if (value > (settings_.is_server ? 1U : 0U)) forbid("ENABLE_PUSH has a value that it cannot");
      return;
    case SettingName::max_concurrent_streams:
      peer_.max_streams = value;
      return;
    case SettingName::initial_window_size:
      if (value > max_window) {
        forbid("INITIAL_WINDOW_SIZE is too large", ErrorCode::flow_control_error);
      }
      peer_.stream_window = value;
      return;
    case SettingName::largest_frame:
      if (value < max_frame_size || value >= 1U << 24) forbid("MAX_FRAME_SIZE is out of range");
      return;
    case SettingName::max_header_list_size:
      peer_.max_header_bytes = value;
      return;
    case SettingName::enable_connect_protocol:
    case SettingName::no_rfc7540_priorities:
      if (value > 1) forbid("a setting that is on or off has another value");
      return;
  }
}

void Session::take_settings_ack() {
  if (!std::exchange(awaits_settings_ack_, false)) forbid("a SETTINGS acknowledges nothing");
  acknowledged_window_ = static_cast<std::int64_t>(settings_.stream_window);
  // A smaller window may be used up by what was not yet worth a WINDOW_UPDATE.
  for (WireStream* stream : streams_.all()) {
    if (owes_window(*stream)) touch(*stream);
  }
}

void Session::take_ping(const Bytes& payload) {
  if (!frame_.has(flag::ack)) return queue_ping(payload.view(), flag::ack);
  if (payload == shutdown_ping) events_.emplace_back(nullptr, ShutdownNoticed{});
}

void Session::take_goaway(Bytes& payload) {
  const std::int32_t last = read_31_bits(payload);
  if (last > peer_admits_.value_or(INT32_MAX) ||
      (!settings_.is_server && last != 0 && last % 2 == 0)) {
    forbid("a GOAWAY names a stream that it cannot");
  }
  peer_admits_ = last;
  const auto code = static_cast<ErrorCode>(payload.read<std::uint32_t>());
  events_.emplace_back(nullptr, going_away(code, payload.view()));
  if (settings_.is_server) return;
  for (WireStream* stream : streams_.all()) {
    if (stream->id > last) close(*stream, ErrorCode::refused_stream);
  }
}

void Session::take_window_update(Bytes& payload) {
  const std::int64_t increment = read_31_bits(payload);
  if (increment == 0) forbid("a WINDOW_UPDATE adds nothing");
  if (frame_.id == 0) {
    window_ += increment;
    if (window_ > max_window) {
      forbid("the connection's window is too large", ErrorCode::flow_control_error);
    }
    return;
  }
  if (is_idle(frame_.id)) forbid("a WINDOW_UPDATE is for a stream that has not begun");
  WireStream* const stream = find(frame_.id);
  if (!stream) return;
  if (window_of(*stream) + increment > max_window) {
    return refuse_stream(frame_.id, ErrorCode::flow_control_error);
  }
  stream->framing.window_gain += increment;
  if (!stream->body.empty()) touch(*stream);
  if (std::exchange(stream->awaits_window, false)) events_.emplace_back(stream, WindowGrew{});
}

}  // namespace seine::http2::detail
