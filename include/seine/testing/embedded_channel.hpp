#pragma once

#include <optional>
#include <utility>

#include "seine/channel/pipeline.hpp"
#include "seine/loop/offload_pool.hpp"

namespace seine {

/// A channel in memory, with a loop and a clock of its own, for testing handlers.
///
///     EmbeddedChannel channel([](Pipeline& p) { p.add_last<LengthFieldDecoder>(); });
///     channel.write_inbound(Bytes::copy_of(std::string_view("\0\0\0\2hi", 6)));
///     EXPECT_EQ(channel.read_inbound<Bytes>(), "hi");
///
/// It starts active, and behaves as a connection does: it flushes by itself, obeys pauses and
/// `auto_read`, and closes on an error that no handler takes. But messages of any type may reach
/// either end, where they wait to be read, and it never stops reading for a slow peer. Time passes
/// only in `advance`.
///
/// Each call that drives it then runs the tasks that are ready, and throws an error that has
/// reached the tail. Only the thread that made it may use it.
class EmbeddedChannel {
 public:
  /// Throws what `initializer` throws, or `Errc::invalid_option`.
  explicit EmbeddedChannel(const Initializer& initializer = {}, const ChannelOptions& options = {});
  EmbeddedChannel(const EmbeddedChannel&) = delete;
  EmbeddedChannel& operator=(const EmbeddedChannel&) = delete;

  /// Aborts the channel if it is still open.
  ~EmbeddedChannel();

  /// The channel that the handlers see.
  [[nodiscard]] const Channel& channel() const noexcept { return channel_; }
  /// Its pipeline.
  [[nodiscard]] Pipeline& pipeline() const { return channel_.pipeline(); }
  /// Its loop, which runs only within the calls that drive it.
  [[nodiscard]] const EventLoop& loop() const noexcept { return channel_.loop(); }

  /// Has the head read `message` as a burst of its own, now or when the channel next reads.
  /// Throws `Errc::closed_channel` after a close or the end of the input.
  void write_inbound(Message message);

  /// Writes `message` from the tail, and flushes.
  void write_outbound(Message message, Completion&& done = {});

  /// Ends the input, as a peer that has finished sending does.
  void end_inbound();

  /// The oldest message that has reached the tail. Throws `Errc::invalid_argument` if it is not a
  /// `T`, and leaves it.
  template <class T = Message>
  std::optional<T> read_inbound() {
    return take<T>(Side::inbound);
  }

  /// The same for messages that were flushed to the head.
  template <class T = Message>
  std::optional<T> read_outbound() {
    return take<T>(Side::outbound);
  }

  /// Consumes all the `Bytes` that were flushed to the head, and joins them.
  Bytes read_outbound_bytes();

  /// While on, the head sends nothing, as with a peer that does not read.
  void block_outbound(bool blocked);

  /// Moves the clock on, and runs each timer at its own deadline.
  void advance(Duration span);

  /// Runs the tasks and the timers that are ready, and the automatic flush.
  void run_pending_tasks();

  /// Closes through the pipeline.
  void close();

 private:
  enum class Side { inbound, outbound };

  template <class T>
  std::optional<T> take(Side side) {
    Message* oldest = peek(side);
    if (!oldest) return std::nullopt;
    std::optional<T> value;
    if constexpr (std::is_same_v<T, Message>) {
      value.emplace(std::move(*oldest));
    } else {
      value.emplace(std::move(oldest->get<T>()));
    }
    pop(side);
    return value;
  }

  Message* peek(Side side);
  void pop(Side side);
  void run_until_idle();
  void shut_down() noexcept;

  /// Runs `step` and then the tasks, unless a handler has called from inside another step.
  template <class Step>
  void drive(Step step);

  OffloadPool offload_;
  Channel channel_;
  bool driving_ = false;
};

}  // namespace seine
