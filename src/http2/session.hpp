#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "field_decoder.hpp"
#include "field_encoder.hpp"
#include "field_list.hpp"
#include "field_reader.hpp"
#include "frame.hpp"
#include "peer_guard.hpp"
#include "stream_table.hpp"
#include "wire_stream.hpp"

namespace seine::http2::detail {

/// What the peer's SETTINGS have said.
struct PeerSettings {
  std::uint32_t max_streams = UINT32_MAX;
  std::uint32_t max_header_bytes = UINT32_MAX;
  std::int64_t stream_window = first_window;
};

/// The frames of one connection, by RFC 9113. Bytes go in and come out, and what they mean is
/// queued as events. So no handler ever runs in the middle of a frame.
///
/// - All frames but DATA and trailers are queued as they are asked for, which keeps HPACK in order.
///   They take effect in `frame_output`: only there does this side end or close a stream. So a peer
///   that does not read gets only as far as its limit on streams and `PeerGuard` allow.
/// - Once it has a `fault`, only `announce` and the calls that take its output do anything.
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
  void give_window(WireStream& stream, std::size_t count);

  [[nodiscard]] bool has_settings() const noexcept { return has_settings_; }
  [[nodiscard]] const PeerSettings& peer() const noexcept { return peer_; }

  /// Whether a block of fields has begun and not ended, and how many have begun.
  [[nodiscard]] bool is_in_fields() const noexcept { return block_.id != 0; }
  [[nodiscard]] std::uint64_t field_blocks() const noexcept { return field_blocks_; }

  // A stream's output.

  [[nodiscard]] FieldList& fields() noexcept { return fields_.begin(); }

  /// Each sends what `fields` holds. A request fails if the connection takes no more.
  void send_interim(WireStream& stream) { send_head(stream, false); }
  void send_head(WireStream& stream, bool ends);
  [[nodiscard]] bool send_request(WireStream& stream, std::string_view method, bool ends);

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
  [[nodiscard]] std::int64_t window_of(const WireStream& stream) const noexcept {
    return peer_.stream_window + stream.framing.window_gain;
  }
  [[nodiscard]] std::int64_t connection_window() const noexcept { return window_; }

  // The connection's output.

  void send_ping();

  /// A GOAWAY that refuses nothing yet, and a PING whose answer is `ShutdownNoticed`.
  void send_shutdown_notice();

  /// Gives the id of the last stream that the GOAWAY admits.
  std::int32_t send_goaway();

  /// The last frame: a GOAWAY behind what has been framed, unless one has said as much.
  void announce(ErrorCode code, std::string_view why);

  [[nodiscard]] bool takes_requests() const noexcept;

  /// Frames some of what waits. Says whether there may be more. After a throw, the output is not
  /// to be used.
  bool frame_output();

  /// The next piece of that, or nothing. Then the completions that go with it.
  Bytes take_output() { return pieces_.empty() ? tail_.freeze() : pieces_.pop(); }
  std::vector<Completion> take_completions() noexcept { return std::exchange(completions_, {}); }

  [[nodiscard]] std::uint64_t data_framed() const noexcept { return data_framed_; }

 private:
  /// A stream that has DATA to send, in the order of its turn.
  struct Ready {
    std::uint8_t urgency;
    std::uint64_t arrival;
    std::int32_t id;

    auto operator<=>(const Ready&) const = default;
  };

  /// The block of fields that is arriving.
  struct Block {
    std::int32_t id = 0;
    /// Empty if it is decoded only to keep the table in step.
    std::optional<FieldReader::Kind> kind = {};
    bool ends_stream = false;
    std::size_t continuations = 0;
  };

  static constexpr std::string_view shutdown_ping = "shutdown";

  // What both directions use.

  /// Null also for one whose reset is queued.
  [[nodiscard]] WireStream* find(std::int32_t id) const noexcept;
  [[nodiscard]] bool is_idle(std::int32_t id) const noexcept;
  void touch(WireStream& stream);
  void close(WireStream& stream, ErrorCode code);
  void queue_settings();

  // Frames that come.

  void read_preface(Bytes& input);
  void read_frame(Bytes& input);
  bool gather(Bytes& input, std::size_t size, Bytes& whole);
  void begin_frame();
  void require_stream() const;
  void require_no_stream() const;
  void require_length(std::size_t length) const;
  void take_payload(Bytes& payload);
  void take_priority(Bytes& payload) const;
  void take_reset(Bytes& payload);
  void take_settings(Bytes& payload);
  void apply_setting(SettingName name, std::uint32_t value);
  void take_settings_ack();
  void take_ping(const Bytes& payload);
  void take_goaway(Bytes& payload);
  void take_window_update(Bytes& payload);

  // Messages that come.

  void begin_fields();
  void take_fields(Bytes& payload);
  void choose_kind();
  void end_fields();
  void begin_data();
  void admit_data(std::size_t padding);
  void read_data(Bytes& input);
  void end_peer_message(WireStream& stream);
  [[gnu::cold]] void refuse_malformed(std::int32_t id, std::string_view why);
  [[gnu::cold]] void refuse_stream(std::int32_t id, ErrorCode code);

  // Frames that go.

  void queue_reset(std::int32_t id, ErrorCode code);
  void queue_ping(std::string_view payload, std::uint8_t flags);
  void write_fields(Buffer& out, std::int32_t id, bool ends);
  void frame_queued();
  void settle(WireStream& stream);
  void make_ready(WireStream& stream);
  void frame_data(WireStream& stream);
  void note_framed(WireStream& stream, bool is_end);
  [[nodiscard]] bool owes_window(const WireStream& stream) const noexcept;

  const Settings& settings_;
  Callback<WireStream&()> make_stream_;
  PeerGuard guard_;
  StreamHistory history_;
  StreamTable streams_;
  PeerSettings peer_;
  std::optional<Fault> fault_;
  /// It becomes the fault once the events before it have been handed on.
  std::optional<Violation> violation_;
  std::vector<Event> events_;
  /// The highest id that the client has used, and the highest that a server has acted on.
  std::int32_t last_id_ = -1;
  std::int32_t last_taken_ = 0;

  FieldDecoder decoder_;
  FieldReader reader_;
  std::size_t preface_left_;
  FrameHeader frame_;
  /// The start of a frame's header, or of a payload that is not DATA.
  Buffer partial_;
  /// Of the current DATA.
  std::size_t data_left_ = 0;
  std::size_t padding_left_ = 0;
  Block block_;
  std::uint64_t field_blocks_ = 0;
  /// This side's windows: a new stream's as far as the peer has acknowledged it, the connection's,
  /// and the part of that which is used.
  std::int64_t acknowledged_window_ = first_window;
  std::int64_t own_window_;
  std::int64_t unreturned_ = 0;
  /// The last id in the peer's GOAWAY.
  std::optional<std::int32_t> peer_admits_;
  bool is_in_frame_ = false;
  bool awaits_pad_length_ = false;
  bool has_settings_ = false;
  bool awaits_settings_ack_ = true;

  FieldEncoder encoder_;
  FieldList fields_;
  Buffer queued_;
  /// The streams that `frame_output` has to look at, whatever the windows.
  std::vector<std::int32_t> touched_;
  /// A heap, with the first in turn at its front.
  std::vector<Ready> ready_;
  std::uint64_t arrivals_ = 0;
  std::int64_t window_ = first_window;

  /// The output is `pieces_`, and then `tail_`.
  ByteQueue pieces_;
  Buffer tail_;
  std::vector<Completion> completions_;
  std::uint64_t data_framed_ = 0;
  std::optional<std::int32_t> last_admitted_;
  bool has_queued_reset_ = false;
  bool has_said_goodbye_ = false;
};

}  // namespace seine::http2::detail
