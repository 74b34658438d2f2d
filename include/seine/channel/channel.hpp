#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "seine/base/address.hpp"
#include "seine/base/peer_credentials.hpp"
#include "seine/channel/attribute_key.hpp"
#include "seine/channel/channel_options.hpp"
#include "seine/channel/completion.hpp"
#include "seine/channel/message.hpp"
#include "seine/channel/tokens.hpp"
#include "seine/loop/event_loop.hpp"

namespace seine {

class Pipeline;

namespace detail {
class ChannelCore;
}

/// A connection, a listener or a UDP socket, which lives on one loop for life.
///
///     channel.write(Bytes::from_static("bye\n"));
///     channel.close().get();
///
/// An operation fails through its future or its completion, not with a throw.
///
/// A counted handle. The loop keeps an open channel alive, so dropping a handle closes nothing. Any
/// thread may call it, also after close, unless the call says "loop-only". Operations start at the
/// tail of the pipeline and keep their order: while some from other threads are on their way, those
/// made on the loop queue behind them.
class Channel {
 public:
  Channel(const Channel& other) noexcept : Channel(*other.state_) {}
  Channel(Channel&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}

  Channel& operator=(Channel other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }

  ~Channel() {
    if (state_) state_->release();
  }

  /// The loop that runs its handlers.
  [[nodiscard]] const EventLoop& loop() const noexcept;

  /// The listener that accepted it, or the channel that carries it.
  [[nodiscard]] std::optional<Channel> parent() const;

  /// Known from the time that it is active, and still after close.
  ///@{
  [[nodiscard]] Address local_address() const noexcept;
  [[nodiscard]] Address remote_address() const noexcept;
  ///@}

  /// False once it has closed, which comes after a `close` has sent what was queued.
  [[nodiscard]] bool is_open() const noexcept;

  /// Open, and connected or bound.
  [[nodiscard]] bool is_active() const noexcept;

  /// False from passing the high water mark to falling below the low one, and from `close` or
  /// `shutdown_output` on.
  [[nodiscard]] bool is_writable() const noexcept {
    return state_->writable.load(std::memory_order_relaxed);
  }

  /// Succeeds when the channel has closed, for whatever reason.
  [[nodiscard]] Future<void> close_future() const;

  /// Why it closed: `Errc::closed_channel` after `close`, `aborted`, `end_of_stream`,
  /// `loop_shut_down`, or the error. Nothing while it is open.
  [[nodiscard]] std::optional<Error> close_reason() const;

  /// Queues a message. `done` succeeds once the kernel has its last byte.
  template <class T>
  void write(T&& message, Completion&& done = {}) const {
    detail::with_message_ref(std::forward<T>(message),
                             [&](detail::MessageRef ref) { write_ref(ref, done); });
  }

  /// `write`, and then `flush`.
  template <class T>
  void write_and_flush(T&& message, Completion&& done = {}) const {
    write(std::forward<T>(message), std::move(done));
    flush();
  }

  /// Sends what is queued, without waiting for the automatic flush.
  void flush() const;

  /// Asks for one read, when `auto_read` is off.
  void read() const;

  /// Changes `ChannelOptions::auto_read`.
  void set_auto_read(bool on) const;
  /// Whether it reads without being asked to.
  [[nodiscard]] bool auto_read() const noexcept;

  /// Stops reading for as long as the result lives. That is exact on the loop; from another thread,
  /// one more read may arrive.
  ReadPause pause_reading() const;

  /// Sends what is queued, then closes. Fails if `close_timeout` passes first or a send fails.
  Future<void> close() const;

  /// Closes now, and fails what is queued. A `close` that is still under way then succeeds.
  Future<void> abort() const;

  /// Sends what is queued, then ends this side's stream. Reading goes on.
  Future<void> shutdown_output() const;

  /// Fires `Draining`, waits for the channel to close, and aborts it after `timeout`. A listener
  /// closes at once, and does that to each of its children. Succeeds when all are closed.
  Future<void> drain(Duration timeout) const;

  /// Runs `edit` on the loop with the pipeline. The future fails if that throws.
  Future<void> edit_pipeline(Callback<void(Pipeline&)> edit) const;

  /// Runs `change` on the loop with the options. If one is then invalid, the future fails and
  /// names it, and the old ones stay.
  Future<void> configure(Callback<void(ChannelOptions&)> change) const;

  /// A second descriptor for the socket of a listener or a UDP channel, to hand to a successor
  /// process. Connections and datagrams wait in the kernel for as long as either is open.
  [[nodiscard]] Future<Descriptor> duplicate_socket() const;

  /// Its handlers. Loop-only.
  [[nodiscard]] Pipeline& pipeline() const;

  /// A copy of the options in force, with `stop_reading_above` filled in. Loop-only.
  [[nodiscard]] ChannelOptions options() const;

  /// What counts against the water marks: the queue, what handlers hold, and writes on their way.
  /// Loop-only.
  [[nodiscard]] std::size_t pending_bytes() const;

  /// How many bytes the kernel has taken so far. Loop-only.
  [[nodiscard]] std::uint64_t bytes_sent() const;

  /// A figure that changes whenever the peer takes some of the output. `bytes_sent` can stand still
  /// for minutes with a slow but steady reader, since a socket turns writable only when a third of
  /// its buffer is free. Loop-only.
  [[nodiscard]] std::uint64_t output_progress() const;

  /// When reading last resumed after a pause or a stop for a slow peer, or the clock's epoch if it
  /// never did. Nothing during one. Read time-outs count from here. Loop-only.
  [[nodiscard]] std::optional<TimePoint> reading_since() const;

  /// Who is at the other end. Fails for any channel but an open Unix connection. Loop-only.
  [[nodiscard]] Result<PeerCredentials> peer_credentials() const;

  /// The value under `key`, or null. Attributes go when the handlers do, after close. Loop-only.
  template <class T>
  [[nodiscard]] T* attribute(const AttributeKey<T>& key) const {
    return static_cast<T*>(find_attribute(&key));
  }

  /// Stores `value` under `key`, in place of any other. Throws `Errc::closed_channel` once the
  /// attributes have gone. Loop-only.
  template <class T>
  void set_attribute(const AttributeKey<T>& key, std::type_identity_t<T> value) const {
    store_attribute(&key, std::make_shared<T>(std::move(value)));
  }

  bool operator==(const Channel&) const noexcept = default;

 private:
  friend struct std::hash<Channel>;
  friend struct detail::Internals;

  explicit Channel(detail::ChannelState& state) noexcept : state_(&state) { state.retain(); }
  [[nodiscard]] detail::ChannelCore& core() const noexcept;

  void write_ref(detail::MessageRef message, Completion& done) const;
  [[nodiscard]] void* find_attribute(const void* key) const;
  void store_attribute(const void* key, std::shared_ptr<void> value) const;

  detail::ChannelState* state_;
};

}  // namespace seine

/// Lets a `Channel` be the key of an unordered container.
template <>
struct std::hash<seine::Channel> {
  /// The same for all handles to a channel, also after its close.
  std::size_t operator()(const seine::Channel& channel) const noexcept {
    return channel.state_ ? channel.state_->serial : 0;
  }
};
