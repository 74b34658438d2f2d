#pragma once

#include <type_traits>
#include <utility>

#include "seine/coro/detail/stream_tail.hpp"
#include "seine/coro/moved.hpp"
#include "seine/coro/stream_options.hpp"
#include "seine/coro/task.hpp"

namespace seine {

namespace detail {

template <class T, class... Out>
constexpr bool is_among = ((std::is_same_v<T, Out> || std::is_same_v<Out, Message> ||
                            (std::is_same_v<T, Buffer> && std::is_same_v<Out, Bytes>)) ||
                           ...);

template <class... T, class... Out>
constexpr bool are_among(Types<T...> /*given*/, Types<Out...> /*allowed*/) {
  return (is_among<T, Out...> && ...);
}

[[noreturn]] void refuse_empty_stream();

}  // namespace detail

/// The tail of a pipeline, for a task to read and write. `serve` and `connect_stream` make one.
///
///     Task<> session(Stream<Bytes> peer) {
///       while (auto frame = co_await peer.read()) co_await peer.write(std::move(*frame));
///     }
///
/// `In` and `Out` are each a message type, a `std::variant` of several, or `Message` for any. User
/// events of a type in the variant `In` are read among the messages, and are not passed on.
///
/// A read or a write fails through its `Result`. The channel stays open past the end of the peer's
/// stream, for as long as this lives. Destroying it closes the channel, which first sends what was
/// written. Move-only and loop-only.
template <class In, class Out = In>
class Stream {
 public:
  /// Adds its handler last. Make it in an initializer, or else before the channel has read
  /// anything. It turns `auto_read` on. Throws `Errc::invalid_option`.
  explicit Stream(Pipeline& pipeline, const StreamOptions& options = {})
      : state_(*new State(pipeline, options)) {
    pipeline.add_last<detail::StreamTail<In>>(*state_);
  }

  Stream(Stream&&) noexcept = default;

  Stream& operator=(Stream&& other) noexcept {
    Stream replaced(std::move(other));
    std::swap(state_, replaced.state_);
    return *this;
  }

  ~Stream() {
    if (state_) state_->let_go();
  }

  /// Awaits the next message, as a `Result<In>`. After the last one, it gives
  /// `Errc::end_of_stream` if the peer has finished in good order, and otherwise the cause.
  ///
  /// A cancelled read consumes nothing. A second read while one waits throws `Errc::illegal_state`.
  [[nodiscard]] auto read() { return detail::Read<In>{{}, &state()}; }

  /// Queues `message` at once. Awaiting the result, a `Result<void>`, suspends only while the
  /// channel is unwritable. Success says that the channel has the message, not that the peer has.
  ///
  /// A cancel ends only the wait: the message is still sent. Several tasks may write at once.
  template <class T>
  [[nodiscard]] detail::Write write(T&& message) {
    State& core = state();
    core.check_thread("Stream::write");
    Context* const ctx = core.writer();
    if (ctx) write_to(*ctx, detail::vetted(std::forward<T>(message)));
    return {{}, &core, ctx != nullptr};
  }

  /// Whether every read from now on will fail. Not so after a cancel, or after an error that has
  /// left the channel open.
  [[nodiscard]] bool has_ended() const { return state().has_ended(); }

  /// Leaves the pipeline, and the channel open, as for a switch to another protocol. The messages
  /// that are queued can still be read.
  void detach() { state().detach(); }

  /// For its addresses and its pipeline, and to await `shutdown_output` or `close`.
  [[nodiscard]] const Channel& channel() const { return state().channel(); }

 private:
  friend struct detail::Internals;

  [[nodiscard]] detail::StreamCore& core() const { return state(); }

  using State = detail::StreamState<In>;

  template <class T>
  static void write_to(Context& ctx, T&& message) {
    static_assert(detail::are_among(typename detail::Alternatives<std::decay_t<T>>::type(),
                                    typename detail::Alternatives<Out>::type()),
                  "this stream does not write messages of this type: see its Out");
    detail::with_alternative(std::forward<T>(message),
                             [&ctx]<class U>(U&& value) { ctx.write(std::forward<U>(value)); });
  }

  [[nodiscard]] State& state() const {
    if (!state_) detail::refuse_empty_stream();
    return *state_;
  }

  detail::StreamRef<State> state_;
};

}  // namespace seine
