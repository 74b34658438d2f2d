#pragma once

#include <cstdint>
#include <optional>

#include "seine/loop/timer.hpp"

namespace seine::detail {

class ChannelCore;

/// `Errc::write_stalled`, with the option that was passed.
Error stall_error(Duration stall_timeout);

/// Tells a slow peer from one that has stopped reading.
///
/// Progress is what the peer has acknowledged. What the kernel has taken would not do: a socket
/// turns writable only when a third of its buffer is free. Loop-only while it runs.
class ProgressWatch {
 public:
  /// The channel must outlive it. Either callback may destroy it, as the last thing that it does.
  ProgressWatch(ChannelCore& channel, Runnable on_stall, Runnable on_idle = {});

  /// Watches until nothing waits to be sent (idle), or until the peer has taken less than `least`
  /// bytes in a `period` (a stall). Does nothing if it is running. It is cheap enough to call for
  /// each write.
  void start(Duration period, std::size_t least);

  void stop() noexcept { timer_.cancel(); }

 private:
  void check();

  ChannelCore& channel_;
  Runnable on_stall_;
  Runnable on_idle_;
  Timer timer_;
  Duration interval_;
  std::size_t least_ = 0;
  /// How much the peer had taken when it last made progress. Unknown before the first check.
  std::optional<std::int64_t> mark_;
  int idle_checks_ = 0;
};

}  // namespace seine::detail
