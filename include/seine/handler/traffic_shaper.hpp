#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "seine/handler/detail/write_backlog.hpp"
#include "seine/handler/traffic_limiter.hpp"

namespace seine {

namespace detail {
class TrafficMeter;
}

/// The options of a `TrafficShaper`.
struct TrafficShaperOptions {
  /// For this channel alone.
  TrafficLimits limits = {};
  /// For all the channels that share it. By default only `limits` applies.
  std::optional<TrafficLimiter> overall = {};
  /// Cut `Bytes` and `FileRegion`s, so that the rate is smooth. Turn it off where each write is a
  /// message: on a datagram channel, or behind an encoder that frames them.
  bool slice_writes = true;
};

/// Keeps a channel's reads and writes to a rate.
///
///     pipeline.add_first<TrafficShaper>(
///         {.limits = {.write = {.bytes_per_second = 1'000'000}}});
///
/// A read passes whole, and reading then pauses until the rate has covered it. Writes that are over
/// the rate wait here, and count against the water marks. One that would pass `max_pending_bytes`
/// fails. A message counts as its `payload_size`.
///
/// `close` and `shutdown_output` wait for as long as the rate takes, unless the peer takes nothing
/// for `close_timeout`. So does the close at the end of the peer's stream; `abort` does not.
/// Removing the handler passes on at once what it holds, as the loop's shutdown does. Loop-only.
/// Its pipeline owns it.
class TrafficShaper final : public detail::BackloggedHandler<DuplexHandler<Types<Bytes, Message>>> {
 public:
  using Options = TrafficShaperOptions;  ///< Its options.

  /// Throws `Errc::invalid_option` for a burst without a rate, as `set_limits` does.
  explicit TrafficShaper(const TrafficShaperOptions& options = {});
  ~TrafficShaper() override;

  /// Changes this channel's own limits. What is waiting follows within a second.
  void set_limits(const TrafficLimits& limits);

  /// This channel's own limits.
  [[nodiscard]] TrafficLimits limits() const noexcept;

  void handler_added(Context& ctx) override;
  void handler_removed(Context& ctx) override;
  void channel_read(Context& ctx, Bytes data) override;
  void channel_read(Context& ctx, Message message) override;
  void write(Context& ctx, Bytes data, Completion&& done) override;
  void write(Context& ctx, Message message, Completion&& done) override;
  void finish_output(Context& ctx) override;

 private:
  template <class T>
  void pass_read(Context& ctx, T message, std::uint64_t length);
  void pay_for_reads(Context& ctx);

  bool may_pass(Context& ctx, std::uint64_t length);
  void delay(Message message, Completion&& done);
  bool release_front(Context& ctx) override;

  std::unique_ptr<detail::TrafficMeter> reads_;
  std::unique_ptr<detail::TrafficMeter> writes_;
  /// Bytes that were read, and that the rate has yet to cover.
  std::uint64_t debt_ = 0;
  /// The length of the writes that are held, and how much of that the rate has covered.
  std::uint64_t delayed_ = 0;
  std::uint64_t credit_ = 0;
  ReadPause read_pause_;
  Timer read_timer_;
  bool slice_writes_;
};

}  // namespace seine
