#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "seine/buffer/byte_queue.hpp"
#include "seine/channel/completion.hpp"
#include "seine/channel/message.hpp"
#include "seine/http/headers.hpp"
#include "seine/http2/error.hpp"

namespace seine::http2::detail {

/// RFC 9218's, from 0, which goes first, to 7.
constexpr std::uint8_t default_urgency = 3;

/// The half of a stream that faces the wire.
struct WireStream {
  struct Waiter {
    std::uint64_t position;
    Completion done;
  };

  [[nodiscard]] bool has_unframed() const noexcept { return framed < taken; }

  /// Zero until a client has sent its request.
  std::int32_t id = 0;

  /// Positions in its output, where a byte of the body, a head and the end each count one.
  std::uint64_t taken = 0;
  std::uint64_t framed = 0;
  ByteQueue body;
  /// What `body` has got since the stream last gave way to the others.
  std::size_t given_in_turn = 0;
  http::Headers trailers;
  std::vector<Waiter> waiters;
  std::optional<ErrorCode> reset_when_framed;
  /// What is wrong with what the peer has sent, if that is known.
  std::unique_ptr<std::string> complaint;

  /// Its end has been taken, and framed.
  bool ends = false;
  bool has_ended = false;
  /// The peer may know of it.
  bool has_begun = false;
  bool is_closed = false;
  /// It wants a `WindowGrew`.
  bool awaits_window = false;
  /// This side has reset it: by its own choice, or for the peer's fault.
  bool was_reset = false;
  bool was_at_fault = false;

  /// What only the session uses.
  struct Framing {
    /// What the peer's window is above that of a new stream.
    std::int64_t window_gain = 0;
    /// The input that no WINDOW_UPDATE has made up for, and the part of it that one may.
    std::int64_t unreturned = 0;
    std::int64_t returnable = 0;
    /// Of the peer's body, if its head has declared that.
    std::optional<std::uint64_t> length_left;
    /// Its RST_STREAM is queued. It takes no more frames, and closes when that has been framed.
    std::optional<ErrorCode> reset;
    std::uint32_t queued_heads = 0;
    bool is_end_queued = false;
    std::uint8_t urgency = default_urgency;
    bool is_touched = false;
    bool is_ready = false;
    /// The peer has sent a head that is not an interim one, and its end.
    bool has_peer_head = false;
    bool has_peer_end = false;
    /// Of a client's request.
    bool is_head = false;
    bool is_connect = false;
  } framing;
};

// What happens to a stream, besides the parts of its message and a `Refusal`.
struct WindowGrew {};
struct BurstOver {};
struct Closed {
  ErrorCode code;
};

// What happens to the connection.
struct SettingsCame {};
struct ShutdownNoticed {};
struct GoingAway {
  /// Unless its code says that there was no error.
  std::optional<Error> error;
};

struct Event {
  /// Null for the connection. A stream gets none after its `Closed`.
  WireStream* stream;
  Message what;
};

}  // namespace seine::http2::detail
