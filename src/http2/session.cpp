// Setting nghttp2 up, and the way from its callbacks to a session.

#include "session.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "pool_memory.hpp"

namespace seine::http2::detail {
namespace {

std::string_view text_of(const std::uint8_t* data, std::size_t size) noexcept {
  return {reinterpret_cast<const char*>(data), size};
}

void require_memory(int result) {
  if (result != 0) throw std::bad_alloc();
}

/// nghttp2 does not survive every failed allocation: after one while it frames a response, deleting
/// the session can corrupt the heap.
void* or_stop(void* memory) noexcept {
  if (memory) return memory;
  std::fputs("seine: out of memory for nghttp2\n", stderr);
  std::abort();
}

nghttp2_mem pooled_memory() noexcept {
  return {.mem_user_data = nullptr,
          .malloc = [](std::size_t size, void*) { return or_stop(pool_malloc(size)); },
          .free = [](void* memory, void*) { pool_free(memory); },
          .calloc =
              [](std::size_t count, std::size_t size, void*) {
                const bool fits = size == 0 || count <= SIZE_MAX / size;
                void* const memory = fits ? or_stop(pool_malloc(count * size)) : nullptr;
                return memory ? std::memset(memory, 0, count * size) : nullptr;
              },
          .realloc = [](void* memory, std::size_t size,
                        void*) { return or_stop(pool_realloc(memory, size)); }};
}

auto make_options() {
  nghttp2_option* made = nullptr;
  require_memory(nghttp2_option_new(&made));
  std::unique_ptr<nghttp2_option, decltype(&nghttp2_option_del)> owned(made, &nghttp2_option_del);
  nghttp2_option_set_no_auto_window_update(made, 1);
  nghttp2_option_set_no_closed_streams(made, 1);
  // Its own count goes up for each read that a frame's header is split over.
  nghttp2_option_set_max_continuations(made, SIZE_MAX);
  // It would drop a larger block and leave its stream hanging. `SIZE_MAX` would wrap around.
  nghttp2_option_set_max_send_header_block_length(made, SIZE_MAX / 2);
  // `PeerGuard` counts these, together with their kin and by the loop's clock.
  nghttp2_option_set_stream_reset_rate_limit(made, UINT64_MAX, 0);
  nghttp2_option_set_max_outbound_ack(made, SIZE_MAX);
  return owned;
}

}  // namespace

struct Session::Callbacks {
  /// No exception may pass through nghttp2.
  template <class Step>
  static auto run(void* user, Step step) noexcept -> std::invoke_result_t<Step, Session&> {
    Session& session = *static_cast<Session*>(user);
    try {
      return step(session);
    } catch (const Fault& fault) {
      session.fault_ = fault;
    } catch (...) {
      session.fault_ = {ErrorCode::internal_error, Error::from_current_exception()};
    }
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static int on_begin_fields(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                             void* user) {
    return run(user, [](Session& self) { return self.on_begin_fields(), 0; });
  }

  static int on_field(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                      const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                      std::size_t value_size, std::uint8_t /*flags*/, void* user) {
    return run(user, [&](Session& self) -> int {
      const bool goes_on =
          self.on_field(frame->hd.stream_id, text_of(name, name_size), text_of(value, value_size));
      return goes_on ? 0 : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    });
  }

  static int on_data(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t id,
                     const std::uint8_t* data, std::size_t size, void* user) {
    return run(user, [&](Session& self) { return self.on_data(id, data, size), 0; });
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    return run(user, [&](Session& self) { return self.on_frame(*frame), 0; });
  }

  static int on_bad_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, int error,
                          void* user) {
    return run(user, [&](Session& self) { return self.on_bad_frame(*frame, error), 0; });
  }

  static int on_error(nghttp2_session* /*session*/, int /*error*/, const char* text,
                      std::size_t size, void* user) {
    return run(user, [&](Session& self) { return self.note_bad_field({text, size}), 0; });
  }

  static int on_closed(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t code,
                       void* user) {
    return run(user, [&](Session& self) { return self.on_closed(id, code), 0; });
  }

  static ssize_t measure_data(nghttp2_session* /*session*/, std::int32_t /*id*/,
                              std::uint8_t* /*buffer*/, std::size_t room, std::uint32_t* flags,
                              nghttp2_data_source* source, void* user) {
    return run(user, [&](Session& self) {
      return self.measure_data(*static_cast<WireStream*>(source->ptr), room, *flags);
    });
  }

  static int frame_data(nghttp2_session* /*session*/, nghttp2_frame* /*frame*/,
                        const std::uint8_t* header, std::size_t size, nghttp2_data_source* source,
                        void* user) {
    return run(user, [&](Session& self) -> int {
      const bool goes_on = self.frame_data(*static_cast<WireStream*>(source->ptr), header, size);
      return goes_on ? 0 : NGHTTP2_ERR_PAUSE;
    });
  }

  static int on_framed(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    return run(user, [&](Session& self) { return self.on_framed(*frame), 0; });
  }

  static auto make() {
    nghttp2_session_callbacks* made = nullptr;
    require_memory(nghttp2_session_callbacks_new(&made));
    nghttp2_session_callbacks_set_on_begin_headers_callback(made, &on_begin_fields);
    nghttp2_session_callbacks_set_on_header_callback(made, &on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(made, &on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(made, &on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(made, &on_bad_frame);
    nghttp2_session_callbacks_set_error_callback2(made, &on_error);
    nghttp2_session_callbacks_set_on_stream_close_callback(made, &on_closed);
    nghttp2_session_callbacks_set_send_data_callback(made, &frame_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(made, &on_framed);
    return std::unique_ptr<nghttp2_session_callbacks, decltype(&nghttp2_session_callbacks_del)>(
        made, &nghttp2_session_callbacks_del);
  }
};

Session::Session(const Settings& settings, const EventLoop& loop,
                 Callback<WireStream&()> make_stream)
    : settings_(settings),
      make_stream_(std::move(make_stream)),
      guard_(settings.connection, loop),
      reader_(settings.http.limits),
      payload_left_(settings.is_server ? NGHTTP2_CLIENT_MAGIC_LEN : 0) {
  const auto create =
      settings.is_server ? &nghttp2_session_server_new3 : &nghttp2_session_client_new3;
  nghttp2_mem memory = pooled_memory();
  nghttp2_session* made = nullptr;
  require_memory(create(&made, Callbacks::make().get(), this, make_options().get(), &memory));
  session_.reset(made);
  submit_settings();
}

void Session::submit_settings() {
  const auto stream_window = static_cast<std::uint32_t>(settings_.stream_window);
  const auto entries = std::to_array<nghttp2_settings_entry>(
      {settings_.is_server
           ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, settings_.max_streams}
           : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
       {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, stream_window},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE,
        static_cast<std::uint32_t>(settings_.http.limits.max_header_bytes)}});
  check(nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, entries.data(), entries.size()));
  // The streams' windows bound the memory, so this one only has to stay out of their way.
  const auto window = static_cast<std::int32_t>(std::max(4 * stream_window, 1U << 20));
  check(nghttp2_session_set_local_window_size(session_.get(), NGHTTP2_FLAG_NONE, 0, window));
}

nghttp2_data_provider Session::provider_for(WireStream& stream) const noexcept {
  return {.source = {.ptr = &stream}, .read_callback = &Callbacks::measure_data};
}

WireStream* Session::find(std::int32_t id) const noexcept {
  if (last_found_ && last_found_->id == id) return last_found_;
  return last_found_ =
             static_cast<WireStream*>(nghttp2_session_get_stream_user_data(session_.get(), id));
}

std::uint32_t Session::peer_setting(nghttp2_settings_id id) const noexcept {
  return nghttp2_session_get_remote_settings(session_.get(), id);
}

void Session::check(std::int64_t result) {
  if (result >= 0 || fault_) return;
  if (result == NGHTTP2_ERR_BAD_CLIENT_MAGIC) {
    fault_ = {ErrorCode::protocol_error,
              {Errc::malformed_input, "the client did not begin with the preface"}};
  } else {
    fault_ = {ErrorCode::internal_error,
              {Errc::illegal_state, nghttp2_strerror(static_cast<int>(result))}};
  }
}

}  // namespace seine::http2::detail
