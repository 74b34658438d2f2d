// A session's start, and the states of its streams.

#include "session.hpp"

#include <algorithm>
#include <array>

namespace seine::http2::detail {

Session::Session(const Settings& settings, const EventLoop& loop,
                 Callback<WireStream&()> make_stream)
    : settings_(settings),
      make_stream_(std::move(make_stream)),
      guard_(settings.connection, loop),
      reader_(settings.http.limits),
      preface_left_(settings.is_server ? client_preface.size() : 0),
      // The streams' windows bound the memory, so this one only has to stay out of their way.
      own_window_(
          std::max<std::int64_t>(4 * static_cast<std::int64_t>(settings.stream_window), 1 << 20)) {
  if (!settings.is_server) queued_.write(client_preface);
  queue_settings();
}

void Session::queue_settings() {
  using Entry = std::pair<SettingName, std::size_t>;
  const std::array entries{
      settings_.is_server ? Entry{SettingName::max_concurrent_streams, settings_.max_streams}
                          : Entry{SettingName::enable_push, 0},
      Entry{SettingName::no_rfc7540_priorities, 1},
      Entry{SettingName::initial_window_size, settings_.stream_window},
      Entry{SettingName::max_header_list_size, settings_.http.limits.max_header_bytes}};
  FrameHeader{.length = 6 * entries.size(), .type = FrameType::settings}.write(queued_);
  for (const auto& [name, value] : entries) {
    queued_.write<std::uint16_t>(std::to_underlying(name));
    queued_.write<std::uint32_t>(static_cast<std::uint32_t>(value));
  }
  FrameHeader{.length = 4, .type = FrameType::window_update}.write(queued_).write<std::uint32_t>(
      static_cast<std::uint32_t>(own_window_ - first_window));
}

WireStream* Session::find(std::int32_t id) const noexcept {
  WireStream* const stream = streams_.find(id);
  return stream && !stream->framing.reset ? stream : nullptr;
}

/// Without push, no even id ever leaves that state.
bool Session::is_idle(std::int32_t id) const noexcept { return id % 2 == 0 || id > last_id_; }

void Session::touch(WireStream& stream) {
  if (stream.framing.is_touched) return;
  touched_.push_back(stream.id);
  stream.framing.is_touched = true;
}

void Session::close(WireStream& stream, ErrorCode code) {
  events_.emplace_back(&stream, Closed{code});
  stream.is_closed = true;
  streams_.remove(stream);
}

bool Session::takes_requests() const noexcept {
  return !fault_ && !violation_ && !peer_admits_ && !has_said_goodbye_ && last_id_ < INT32_MAX;
}

void Session::count_reset() {
  try {
    if (!fault_) guard_.count_reset();
  } catch (const Fault& fault) {
    fault_ = fault;
  }
}

}  // namespace seine::http2::detail
