#pragma once

#include <concepts>
#include <type_traits>
#include <utility>
#include <variant>

#include "seine/buffer/detail/pooled_queue.hpp"
#include "seine/coro/detail/stream_core.hpp"

#pragma GCC visibility push(default)

/// The typed side of a `Stream`: its queue, its handler and its reads.
namespace seine::detail {

/// The message types that a stream's `In` or `Out` stands for.
template <class T>
struct Alternatives : std::type_identity<Types<T>> {};
template <class... T>
struct Alternatives<std::variant<T...>> : std::type_identity<Types<T...>> {};

template <class T>
constexpr bool is_variant = !std::is_same_v<typename Alternatives<T>::type, Types<T>>;

/// Calls `use` with a message, or with the one in a variant.
template <class T, class F>
auto with_alternative(T&& message, F use) {
  if constexpr (is_variant<std::remove_cvref_t<T>>) {
    return std::visit(use, std::forward<T>(message));
  } else {
    return use(std::forward<T>(message));
  }
}

/// A message on a handler's stack, which the read that is being resumed takes before all else.
inline constinit thread_local void* offered_message = nullptr;

template <class In>
class StreamState final : public StreamCore {
 public:
  using StreamCore::StreamCore;

  class ReadAwaiter;

  template <class T>
  void receive(T& message) {
    if (!can_hand_over()) [[unlikely]] {
      enqueue(message);
    } else if constexpr (std::is_same_v<T, In>) {
      hand_over(message);
    } else {
      In wrapped(std::in_place_type<T>, std::move(message));
      hand_over(wrapped);
    }
  }

 private:
  struct Queued {
    In message;
    std::size_t bytes;
  };

  void hand_over(In& message) noexcept {
    offered_message = &message;
    std::exchange(reader_, nullptr)->run_from(*reading_frame_);
  }

  template <class T>
  [[gnu::noinline]] void enqueue(T& message) {
    if (end_) return;
    // A small slice must not keep a large block while it waits.
    if constexpr (requires { message.compact(); }) {
      message.compact();
    } else if constexpr (requires { message.data.compact(); }) {
      message.data.compact();
    }
    std::size_t bytes = 0;
    if constexpr (std::is_same_v<T, Message>) {
      bytes = message.payload_size();
    } else {
      bytes = MessageModel<T>::payload_size(&message);
    }
    if constexpr (std::is_same_v<T, In>) {
      queue_.push_back({std::move(message), bytes});
    } else {
      queue_.push_back({In(std::in_place_type<T>, std::move(message)), bytes});
    }
    note_queued(bytes);
  }

  template <class... T>
  bool take_any(Types<T...> /*list*/, Message& event) {
    return ((event.is<T>() && (enqueue(event.get<T>()), true)) || ...);
  }

  bool take_event(Message& event) override {
    if constexpr (is_variant<In>) return take_any(typename Alternatives<In>::type(), event);
    return false;
  }

  void drop_messages() noexcept override { queue_.clear(); }

  [[gnu::noinline]] Result<In> take_next() {
    const StreamRef<StreamCore> kept = forget_reader();
    if (running_strand->is_cancelled()) return running_strand->interruption();
    if (queued_ == 0) return failure(take_error());
    Queued next = queue_.pop_front();
    note_taken(next.bytes);
    return std::move(next.message);
  }

  Frame* reading_frame_ = nullptr;
  PooledQueue<Queued> queue_;
};

template <class In>
struct [[nodiscard]] Read : Operation {
  using Awaiter = typename StreamState<In>::ReadAwaiter;

  [[nodiscard]] StreamRef<StreamCore> subject() const noexcept {
    return StreamRef<StreamCore>(*state);
  }

  StreamState<In>* state;
};

template <class In>
class StreamState<In>::ReadAwaiter {
 public:
  explicit ReadAwaiter(const Read<In>& read) noexcept : state_(*read.state) {}
  ReadAwaiter(const ReadAwaiter&) = delete;
  ReadAwaiter& operator=(const ReadAwaiter&) = delete;

  ~ReadAwaiter() {
    if (is_waiting_) (void)state_.forget_reader();
  }

  bool await_ready() const {
    state_.check_thread("Stream::read");
    if (state_.reader_) refuse_second_reader();
    if (!is_ready()) [[likely]] {
      return false;
    }
    return spend_await();
  }

  void await_suspend(std::coroutine_handle<> /*self*/) noexcept {
    Strand& strand = *running_strand;
    const bool was_ready = is_ready();
    is_waiting_ = true;
    state_.reader_ = &strand;
    state_.reading_frame_ = &strand.top();
    if (was_ready) [[unlikely]] {
      return strand.yield();
    }
    strand.park();
  }

  Result<In> await_resume() {
    is_waiting_ = false;
    void* const offered = std::exchange(offered_message, nullptr);
    if (!offered) [[unlikely]] {
      return state_.take_next();
    }
    return std::move(*static_cast<In*>(offered));
  }

 private:
  [[nodiscard]] bool is_ready() const noexcept {
    return state_.is_readable() || running_strand->is_cancelled();
  }

  StreamState& state_;
  bool is_waiting_ = false;
};

/// The events of a stream's handler.
template <class In, class... T>
class StreamEvents : public InboundHandler<T...> {
 public:
  using Emits = Types<>;
  using Reads<T>::channel_read...;

  explicit StreamEvents(StreamState<In>& state) noexcept : state_(state) {}

  void handler_added(Context& ctx) final { state_->on_added(ctx); }
  void handler_removed(Context& /*ctx*/) final { state_->on_removed(); }
  void channel_active(Context& ctx) final { state_->on_active(ctx); }
  void channel_writability_changed(Context& ctx) final { state_->on_writability(ctx); }
  void exception_caught(Context& ctx, const Error& error) final { state_->on_error(ctx, error); }
  void user_event_triggered(Context& ctx, Message event) final {
    state_->on_event(ctx, std::move(event));
  }

 protected:
  StreamRef<StreamState<In>> state_;
};

/// Adds a `channel_read` to `Base` for each `T`.
template <class Base, class... T>
class StreamReads : public Base {
 public:
  using Base::Base;
};

template <class Base, class T, class... Rest>
class StreamReads<Base, T, Rest...> : public StreamReads<Base, Rest...> {
 public:
  using StreamReads<Base, Rest...>::StreamReads;
  using StreamReads<Base, Rest...>::channel_read;

  void channel_read(Context& /*ctx*/, T message) final { this->state_->receive(message); }
};

/// The handler of a `Stream`.
template <class In, class List = typename Alternatives<In>::type>
class StreamTail;

template <class In, class... T>
class StreamTail<In, Types<T...>> final : public StreamReads<StreamEvents<In, T...>, T...> {
 public:
  using StreamReads<StreamEvents<In, T...>, T...>::StreamReads;
};

}  // namespace seine::detail

#pragma GCC visibility pop
