#pragma once

#include <nghttp2/nghttp2.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "field_list.hpp"
#include "field_reader.hpp"
#include "peer_guard.hpp"
#include "wire_stream.hpp"

namespace seine::http2::detail {

/// nghttp2's state for one connection. Bytes go in and come out, and what they mean is queued as
/// events. So no handler ever runs inside nghttp2, which must not be entered twice.
///
/// Once it has a `fault`, only `announce` and the calls that take its output do anything.
class Session {
 public:
  /// Queues its SETTINGS. A server's session calls `make_stream` for each request.
  Session(const Settings& settings, const EventLoop& loop, Callback<WireStream&()> make_stream);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  [[nodiscard]] const std::optional<Fault>& fault() const noexcept { return fault_; }
  [[nodiscard]] std::vector<Event>& events() noexcept { return events_; }

  // Input.

  void receive(Bytes input);

  /// Lets the peer send `count` more bytes on the stream. The connection's window never waits.
  void give_window(const WireStream& stream, std::size_t count);

  [[nodiscard]] bool has_settings() const noexcept { return has_settings_; }
  [[nodiscard]] std::uint32_t peer_setting(nghttp2_settings_id id) const noexcept;

  /// Whether a block of fields has begun and not ended, and how many have begun.
  [[nodiscard]] bool is_in_fields() const noexcept;
  [[nodiscard]] std::uint64_t field_blocks() const noexcept { return field_blocks_; }

  // A stream's output.

  [[nodiscard]] FieldList& fields() noexcept { return fields_.begin(); }

  /// Each sends what `fields` holds. A request fails if the connection takes no more.
  void send_interim(WireStream& stream);
  void send_response(WireStream& stream, bool ends);
  [[nodiscard]] bool send_request(WireStream& stream, bool ends);

  void send_piece(WireStream& stream, Bytes piece);
  void send_end(WireStream& stream, http::Headers trailers = {});

  /// Has `done` go with the last frame of all that the stream has given so far.
  void complete_when_framed(WireStream& stream, Completion done);

  void reset(WireStream& stream, ErrorCode code);
  void reset_when_framed(WireStream& stream, ErrorCode code);

  /// A reset that counts against the peer.
  void turn_away(std::int32_t id, ErrorCode code);

  /// Counts a stream that ends in another way for the peer's fault.
  void count_reset();

  /// How much the peer would take now. Either may be less than zero.
  [[nodiscard]] std::int64_t window_of(const WireStream& stream) const noexcept;
  [[nodiscard]] std::int64_t connection_window() const noexcept;

  // The connection's output.

  void send_ping();

  /// A GOAWAY that refuses nothing yet, and a PING whose answer is `ShutdownNoticed`.
  void send_shutdown_notice();

  /// Gives the id of the last stream that the GOAWAY admits.
  std::int32_t send_goaway();

  /// The last frame: a GOAWAY behind the output so far, unless one has said as much.
  void announce(ErrorCode code, std::string_view why);

  [[nodiscard]] bool takes_requests() const noexcept;

  /// Frames some of what waits. Says whether there may be more.
  bool frame_output();

  /// The next piece of that, or nothing. Then the completions that go with it.
  Bytes take_output();
  std::vector<Completion> take_completions() noexcept { return std::exchange(completions_, {}); }

  [[nodiscard]] std::uint64_t data_framed() const noexcept { return data_framed_; }

 private:
  struct Callbacks;

  struct FrameHeader {
    std::uint32_t length = 0;
    std::uint8_t type = NGHTTP2_DATA;
    std::uint8_t flags = 0;
    std::int32_t id = 0;
  };

  struct Delete {
    void operator()(nghttp2_session* session) const noexcept { nghttp2_session_del(session); }
  };

  static constexpr std::size_t frame_header_size = 9;
  static constexpr std::array<std::uint8_t, 8> shutdown_ping{'s', 'h', 'u', 't',
                                                             'd', 'o', 'w', 'n'};

  [[nodiscard]] WireStream* find(std::int32_t id) const noexcept;
  [[nodiscard]] nghttp2_data_provider provider_for(WireStream& stream) const noexcept;
  void submit_settings();

  /// Turns a failure of nghttp2 into the `fault`.
  void check(std::int64_t result);

  std::size_t scan(std::span<const std::byte> input);
  void inspect_frame();
  void inspect_headers();
  void inspect_continuation();
  void inspect_priority(std::span<const std::byte> part);
  void inspect_data();
  void on_begin_fields();
  bool on_field(std::int32_t id, std::string_view name, std::string_view value);
  [[gnu::cold]] void refuse_malformed(std::int32_t id);
  [[gnu::cold]] void refuse_oversized(std::int32_t id);
  void on_fields(const nghttp2_headers& frame);
  void on_data(std::int32_t id, const std::uint8_t* data, std::size_t size);
  void on_frame(const nghttp2_frame& frame);
  void note_bad_field(std::string_view text);
  void on_bad_frame(const nghttp2_frame& frame, int error);
  [[gnu::cold]] void complain(std::int32_t id, std::string why);
  void on_closed(std::int32_t id, std::uint32_t code);

  void resume(WireStream& stream);
  std::int64_t measure_data(WireStream& stream, std::size_t room, std::uint32_t& flags);
  bool frame_data(WireStream& stream, const std::uint8_t* header, std::size_t size);
  void on_framed(const nghttp2_frame& frame);
  void note_goaway(const nghttp2_goaway& frame);
  void note_framed(WireStream& stream, const nghttp2_frame_hd& frame);

  const Settings& settings_;
  Callback<WireStream&()> make_stream_;
  std::unique_ptr<nghttp2_session, Delete> session_;
  PeerGuard guard_;
  StreamHistory history_;
  FieldReader reader_;
  FieldList fields_;
  std::optional<Fault> fault_;
  std::vector<Event> events_;
  /// Neighbouring frames are mostly of one stream. It has not closed.
  mutable WireStream* last_found_ = nullptr;

  /// What `receive` has yet to hand on, from the start of the current part.
  Bytes input_;
  FrameHeader frame_;
  std::array<std::uint8_t, frame_header_size> header_bytes_{};
  std::size_t header_filled_ = 0;
  /// Of the current frame, or of a client's preface.
  std::size_t payload_left_;
  std::uint64_t field_blocks_ = 0;
  std::size_t continuations_ = 0;
  /// The last bytes of a PRIORITY's payload.
  std::uint64_t priority_ = 0;
  /// The name of the field that nghttp2 has refused last, quoted.
  std::string bad_field_;
  bool has_settings_ = false;

  /// The output is `pieces_`, and then `tail_`.
  ByteQueue pieces_;
  Buffer tail_;
  std::vector<Completion> completions_;
  std::uint64_t data_framed_ = 0;
  std::optional<std::int32_t> last_admitted_;
  bool has_said_goodbye_ = false;
};

}  // namespace seine::http2::detail
