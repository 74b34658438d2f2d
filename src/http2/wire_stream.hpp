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

/// A `ByteQueue` that needs no memory for a body of one piece.
class BodyQueue {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return first_.size() + rest_.size(); }

  void push(Bytes piece) {
    if (size() > 0) return rest_.push(std::move(piece));
    first_ = std::move(piece);
  }

  Bytes pop(std::size_t limit) {
    if (first_.empty()) return rest_.pop(limit);
    return first_.size() <= limit ? std::move(first_) : first_.take(limit);
  }

 private:
  Bytes first_;
  ByteQueue rest_;
};

/// The half of a stream that faces the wire.
struct WireStream {
  struct Waiter {
    std::uint64_t position;
    Completion done;
  };

  [[nodiscard]] bool has_unframed() const noexcept { return framed < taken; }

  /// Zero until a client has submitted its request.
  std::int32_t id = 0;

  /// Positions in its output, where a byte of the body, a head and the end each count one.
  std::uint64_t taken = 0;
  std::uint64_t framed = 0;
  BodyQueue body;
  http::Headers trailers;
  std::vector<Waiter> waiters;
  std::optional<ErrorCode> reset_when_framed;
  /// What is wrong with what the peer has sent, if that is known.
  std::unique_ptr<std::string> complaint;

  /// Its end has been taken, and framed.
  bool ends = false;
  bool has_ended = false;
  /// nghttp2 has it, or has let go of it.
  bool has_begun = false;
  bool is_closed = false;
  /// nghttp2 waits to be told of more output.
  bool is_deferred = false;
  /// It wants a `WindowGrew`.
  bool awaits_window = false;
  /// This side has reset it: by its own choice, or for the peer's fault.
  bool was_reset = false;
  bool was_at_fault = false;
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
