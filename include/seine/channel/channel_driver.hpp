#pragma once

#include <memory>
#include <optional>

#include "seine/channel/pipeline.hpp"

namespace seine {

namespace detail {
class DrivenChannel;
}

/// The base of a new kind of channel. A driver moves messages; Seine adds the pipeline, the write
/// queue and its limits, pauses, flushing, and closing in good order.
///
///     struct Loopback : ChannelDriver {
///       bool send(Message& message, Completion&) override {
///         if (!is_reading()) return false;
///         receive(std::move(message));
///         return true;
///       }
///       void set_reading(bool on) override { if (on) resume_sending(); }
///       void shutdown_output() override { end_input(); }
///       void close(const Result<void>&) override {}
///     };
///
///     auto driver = std::make_shared<Loopback>();
///     Channel channel = open_channel(loop, driver, {.initializer = fill}).value();
///
/// Its channel keeps it until the close. A throw from a virtual function aborts the channel. The
/// public functions may be called at any time, also from the virtual ones, and do nothing before
/// the channel is opened or after it has closed. Loop-only.
class ChannelDriver {
 public:
  /// It has no channel until `open_channel` or `open_child` gives it one.
  ChannelDriver() = default;
  ChannelDriver(const ChannelDriver&) = delete;
  ChannelDriver& operator=(const ChannelDriver&) = delete;
  virtual ~ChannelDriver() = default;

  /// The channel that it drives. Throws `Errc::illegal_state` before it is opened.
  [[nodiscard]] const Channel& channel() const;

  /// What `set_reading` last said.
  [[nodiscard]] bool is_reading() const noexcept;

  /// Whether an `OpenHold` of its channel lives, which means that a reply is still being worked on.
  /// It also tells after the close.
  [[nodiscard]] bool is_held_open() const noexcept;

  /// Passes a message up the pipeline. `channel_read_complete` follows at the end of the loop's
  /// turn. One that comes while the channel does not read waits for it, and once more than
  /// `max_pending_bytes` wait, the channel is aborted.
  void receive(Message message);

  /// Ends the input, behind the messages that wait: with success at the end of the peer's stream.
  void end_input(const Result<void>& outcome = {});

  /// Does now what would wait for the end of the turn: `channel_read_complete`, an end of the input
  /// and the automatic flush. With many channels, that finds this one still in the CPU's cache.
  void end_burst();

  /// Has `send` called again, at the end of the loop's turn.
  void resume_sending();

  /// Nothing more can be sent or received. Writes fail with `reason`, and the input ends with it
  /// unless it has ended already. The messages that wait are still read.
  void disconnect(const Error& reason);

  /// Closes the channel now, for `reason`.
  void abort(const Error& reason);

 protected:
  /// Takes the next flushed message, and gives true. Or gives false to get it again after
  /// `resume_sending`, having perhaps consumed a part of it in place. The write succeeds once it is
  /// taken, unless the driver moves `done` out to end it later.
  virtual bool send(Message& message, Completion& done) = 0;

  /// A batch of sends is over.
  virtual void flush() {}

  /// Whether the channel wants messages and has passed on all that it got. It starts off. This is
  /// where a protocol withholds and returns its peer's window.
  virtual void set_reading(bool on) = 0;

  /// All output has been taken, and there will be no more.
  virtual void shutdown_output() = 0;

  /// The last call. With success, the channel closed in good order and all its output was taken.
  virtual void close(const Result<void>& outcome) = 0;

 private:
  friend class detail::DrivenChannel;

  /// Null unless the channel is open.
  [[nodiscard]] detail::DrivenChannel* open_core(const char* call) const noexcept;

  std::optional<Channel> channel_;
};

/// What a driver's channel starts with.
struct DriverSetup {
  /// Fills its pipeline.
  Initializer initializer;
  /// The channel's options. By default: the parent's, or the usual ones. Those of sockets have no
  /// effect.
  std::optional<ChannelOptions> options = {};
  /// What the channel gives as its addresses. By default: the parent's, or none.
  ///@{
  std::optional<Address> local_address = {};
  std::optional<Address> remote_address = {};
  ///@}
};

/// Makes an active channel of `driver`, which must not have had one. If the initializer fails, the
/// driver gets its `close`. Loop-only.
Result<Channel> open_channel(const EventLoop& loop, std::shared_ptr<ChannelDriver> driver,
                             const DriverSetup& setup);

/// The same, for a channel that `parent` carries, as a connection carries its streams. It lives on
/// the parent's loop and is flushed before the parent. It closes before the parent when the loop
/// shuts down, and is disconnected when the parent closes.
Result<Channel> open_child(const Channel& parent, std::shared_ptr<ChannelDriver> driver,
                           const DriverSetup& setup);

}  // namespace seine
