#pragma once

#include <span>
#include <utility>

#include "seine/base/detail/thread_token.hpp"
#include "seine/channel/channel.hpp"

namespace seine {

class Context;
class Decoder;
class Invoker;

namespace detail {

struct Hop;

/// These take a `MessageRef` in two parts. Whole, GCC copies it through the stack, and stalls
/// there.
using ReadHop = void (*)(Hop&, void* value, const MessageType* type) noexcept;
using WriteHop = void (*)(Hop&, void* value, const MessageType* type, Completion& done) noexcept;

/// What a message calls to get to a handler.
struct Hop {
  ReadHop on_read;
  WriteHop on_write;
};

template <class H>
class HandlerNode;

/// The callbacks that a handler overrides, as bits.
enum class Event : std::uint8_t {
  registered,
  active,
  channel_read,
  read_complete,
  reading_resumed,
  input_ended,
  writability_changed,
  user_event,
  exception,
  inactive,
  unregistered,
  bind,
  connect,
  read_request,
  write,
  flush,
  shutdown_output,
  close,
  finish_output,
};

constexpr std::uint32_t bit(Event event) noexcept { return 1U << static_cast<unsigned>(event); }

}  // namespace detail

/// What `Context` and `Pipeline` share: the calls that start an event or pass it on. On a context
/// they go to its neighbour. On a pipeline, events start at the head and operations at the tail.
///
/// All run inline, and nothing that a handler throws comes back out of them. Borrowed, and
/// loop-only: a call from another thread stops the program.
class Invoker {
 public:
  Invoker(const Invoker&) = delete;
  Invoker& operator=(const Invoker&) = delete;

  /// A handle to the channel, which may be kept and given to other threads.
  [[nodiscard]] Channel channel() const;
  /// The channel's loop.
  [[nodiscard]] const EventLoop& loop() const;

  /// See `Channel::is_writable`.
  [[nodiscard]] bool is_writable() const noexcept {
    check_thread("is_writable");
    return state_->writable.load(std::memory_order_relaxed);
  }

  /// Whether a handler that has several messages to pass on should hold the next one back until
  /// `channel_reading_resumed`. What is still held back at the close is dropped.
  [[nodiscard]] bool is_reading_paused() const noexcept {
    check_thread("is_reading_paused");
    return state_->pauses.load(std::memory_order_relaxed) > 0;
  }

  /// Whether the channel was closed by an error that no handler took. Input is then best dropped.
  [[nodiscard]] bool has_failed() const noexcept {
    check_thread("has_failed");
    return state_->failed;
  }

  // Inbound; see `Handler`.

  /// Passes `message` to the next handler that reads its type. One that no handler takes fails the
  /// channel.
  template <class T>
  void fire_channel_read(T&& message) {
    check_thread("fire_channel_read");
    detail::with_message_ref(std::forward<T>(message),
                             [this](detail::MessageRef ref) { pass_read(ref); });
  }

  /// Passes the event on, to the next `Handler` that overrides the callback of that name.
  ///@{
  void fire_channel_registered();
  void fire_channel_active();
  void fire_channel_read_complete();
  void fire_channel_reading_resumed();
  void fire_channel_input_ended(const Result<void>& outcome = {});
  void fire_channel_writability_changed();
  void fire_user_event_triggered(Message event);
  void fire_exception_caught(const Error& error);
  void fire_channel_inactive();
  void fire_channel_unregistered();
  ///@}

  // Outbound; see `Channel`.

  /// Passes `message` towards the head. What reaches that must be something that its kind of
  /// channel sends, such as `Bytes` or a `Buffer`. Anything else fails the channel.
  template <class T>
  void write(T&& message, Completion&& done = {}) {
    check_thread("write");
    if constexpr (std::is_same_v<std::decay_t<T>, Bytes>) {
      if (!writer_ && !done && state_->try_append({}, message.span())) {
        if constexpr (std::is_same_v<T, Bytes>) message = {};
        return;
      }
    }
    if (done) [[unlikely]] {
      pin(done);
    }
    detail::with_message_ref(std::forward<T>(message),
                             [&](detail::MessageRef ref) { pass_write(ref, done); });
  }

  /// Writes a copy of `prefix`, and then `body`, which share one fate. The quickest way to write a
  /// frame. Handlers may see one `Bytes` or two.
  [[gnu::always_inline]] void write_prefixed(std::span<const std::byte> prefix, Bytes body,
                                             Completion&& done = {}) {
    check_thread("write_prefixed");
    if (!writer_ && !done && state_->try_append(prefix, body.span())) [[likely]] {
      return;
    }
    write_in_parts(prefix, std::move(body), done);
  }

  /// Writes what `fill(std::span<std::byte> room)` puts into room for `most` bytes. It gives their
  /// number, and must not use the channel. The room is in the send queue itself where it can be.
  template <class Fill>
  [[gnu::always_inline]] void write_in_place(std::size_t most, Fill fill, Completion&& done = {}) {
    check_thread("write_in_place");
    detail::ChannelState& state = *state_;
    const bool is_direct = !writer_ && !done && most < state.window_size();
    Buffer own(is_direct ? 0 : most);
    std::byte* const room = is_direct ? state.window_begin : own.span().data();
    const std::size_t size = fill(std::span(room, most));
    detail::check_bounds(0, size, most);
    if (is_direct) [[likely]] {
      if (state.window_begin != room) stop_for_fill();
      state.window_begin = room + size;
    } else {
      own.commit(size);
      write(std::move(own), std::move(done));
    }
  }

  /// `write`, and then `flush`.
  template <class T>
  void write_and_flush(T&& message, Completion&& done = {}) {
    check_thread("write_and_flush");
    write(std::forward<T>(message), std::move(done));
    flush();
  }

  /// Sends what is queued, without waiting for the automatic flush.
  void flush();
  /// Asks for one read, when `auto_read` is off.
  void read();
  /// Binds or connects a channel that has yet to be. A bootstrap starts this, and handlers pass it
  /// on.
  ///@{
  void bind(const Address& local, Completion&& done = {});
  void connect(const Address& remote, Completion&& done = {});
  ///@}
  /// Sends what is queued, then ends this side's stream. Reading goes on.
  void shutdown_output(Completion&& done = {});
  /// Sends what is queued, then closes.
  void close(Completion&& done = {});
  /// Closes now, and fails what is queued with `Errc::aborted`.
  void abort(Completion&& done = {});

 private:
  template <class H>
  friend class detail::HandlerNode;
  friend class Channel;
  friend class Context;
  friend class Decoder;
  friend class Pipeline;
  friend struct detail::Internals;

  explicit Invoker(detail::ChannelState* state) noexcept : state_(state) {}
  ~Invoker() = default;

  void check_thread(const char* call) const noexcept {
    if (thread_ != detail::thread_token()) stop_off_loop(call);
  }

  /// For a hop, whose caller has checked. It lets the compiler drop the handler's first check.
  void assume_thread() const noexcept {
    if (thread_ != detail::thread_token()) std::unreachable();
  }

  void pass_read(detail::MessageRef message) noexcept {
    if (!reader_) [[unlikely]] {
      return read_at_tail(message.value, message.type);
    }
    reader_->on_read(*reader_, message.value, message.type);
  }

  void pass_write(detail::MessageRef message, Completion& done) noexcept {
    if (!writer_) return write_at_head(message.value, message.type, done);
    writer_->on_write(*writer_, message.value, message.type, done);
  }

  [[nodiscard]] detail::ChannelCore& core() const noexcept;

  [[noreturn, gnu::cold]] void stop_off_loop(const char* call) const noexcept;
  [[noreturn, gnu::cold]] static void stop_for_fill() noexcept;
  void pin(Completion& done);
  void read_at_tail(void* value, const detail::MessageType* type) noexcept;
  void write_at_head(void* value, const detail::MessageType* type, Completion& done) noexcept;
  void write_in_parts(std::span<const std::byte> prefix, Bytes body, Completion& done);

  [[nodiscard]] Context* next_with(detail::Event event) const noexcept;
  [[nodiscard]] Context* previous_with(detail::Event event) const noexcept;

  template <class Call>
  bool pass_event(const char* name, detail::Event event, Call call);
  template <class Call>
  bool pass_operation(detail::Event event, Completion& done, Call call);

  /// The nearest handlers that take messages in each direction, or null for the tail and the head.
  detail::Hop* reader_ = nullptr;
  detail::Hop* writer_ = nullptr;
  detail::ChannelState* state_;
  const detail::Activity* thread_ = detail::thread_token();
  /// Its neighbours; on a pipeline, the first and the last handler.
  Context* next_ = nullptr;
  Context* previous_ = nullptr;
};

}  // namespace seine
