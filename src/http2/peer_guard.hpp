#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "settings.hpp"

namespace seine::http2::detail {

/// What ends a connection: the code for its GOAWAY, and the error to raise.
struct Fault {
  ErrorCode code;
  Error error;
};

/// A frame that the protocol forbids. It ends the connection, after what came before it.
struct Violation {
  ErrorCode code;
  const char* what;
};

/// An allowance that grows back at a steady rate.
class Budget {
 public:
  Budget(std::size_t size, Duration period) noexcept;

  [[nodiscard]] bool spend(TimePoint now) noexcept;
  void earn(double amount) noexcept { spent_ = spent_ > amount ? spent_ - amount : 0; }

 private:
  double size_;
  double per_nanosecond_;
  double spent_ = 0;
  TimePoint last_spent_;
};

/// Bounds the work that a peer can cause without a request to show for it. A call that passes a
/// limit throws a `Fault`.
class PeerGuard {
 public:
  PeerGuard(const ConnectionOptions& options, const EventLoop& loop) noexcept;

  void count_reset();
  void count_empty_frame();

  /// Browsers follow a request with a few changes of its priority.
  void note_head() noexcept { empty_frames_.earn(4); }
  void note_data() noexcept { empty_frames_.earn(1); }

  void count_reply();
  void note_all_sent() noexcept { queued_replies_ = 0; }

 private:
  const ConnectionOptions& options_;
  const EventLoop& loop_;
  Budget resets_;
  Budget empty_frames_;
  std::size_t queued_replies_ = 0;
};

/// What a server remembers of the ids of streams that are gone, in constant memory.
class StreamHistory {
 public:
  enum class Past : std::uint8_t {
    /// The client cannot yet know that it is gone, or it has not begun.
    unknown,
    skipped,
    closed,
  };

  /// A HEADERS has come. Says whether it opens a stream, which is dismissed unless it is accepted.
  bool begin(std::int32_t id) noexcept;
  void accept(std::int32_t id) noexcept { unaccepted_ = id == unaccepted_ ? 0 : unaccepted_; }

  /// This side has reset or ignored it, so frames for it may still be on their way.
  void dismiss(std::int32_t id) noexcept { last_dismissed_ = std::max(last_dismissed_, id); }

  /// Of a stream that is not open.
  [[nodiscard]] Past past_of(std::int32_t id) const noexcept;

 private:
  std::int32_t last_begun_ = -1;
  std::int32_t unaccepted_ = 0;
  std::int32_t last_dismissed_ = 0;
  /// The ids on either side of the latest gap.
  std::int32_t before_gap_ = 0;
  std::int32_t after_gap_ = 0;
};

}  // namespace seine::http2::detail
