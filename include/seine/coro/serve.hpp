#pragma once

#include <utility>

#include "seine/coro/detail/root.hpp"
#include "seine/coro/stream.hpp"

namespace seine {

namespace detail {

template <class R, class In, class Out, class... Rest>
Stream<In, Out> stream_of(R (*)(Stream<In, Out>, Rest...));
template <class R, class C, class In, class Out, class... Rest>
Stream<In, Out> stream_of(R (C::*)(Stream<In, Out>, Rest...));
template <class R, class C, class In, class Out, class... Rest>
Stream<In, Out> stream_of(R (C::*)(Stream<In, Out>, Rest...) const);
template <class F>
auto stream_of(const F&) -> decltype(stream_of(&F::operator()));

template <class F>
concept TakesStream = requires(F function) { stream_of(function); };

/// The strand of a connection. It owns itself.
class Served final : public Strand, public Pooled {
 public:
  explicit Served(StreamCore& stream) noexcept : stream_(stream) {}

  static void start(std::unique_ptr<Served> task);

  Slot<void> slot;

 private:
  void on_end(const Ending& ending) noexcept override;

  StreamRef<StreamCore> stream_;
};

}  // namespace detail

/// Ends a pipeline in a `Stream`, and runs `session(stream, arguments...)` once the channel is
/// active. The stream's types are those of the first parameter.
///
///     bootstrap.child_handler([](Pipeline& pipeline) {
///       pipeline.add_last<LineDecoder>();
///       serve(pipeline, session);
///     });
///
/// It works in any initializer, also a client's: with a `Reconnector`, each connection gets a
/// session. The session gives a `Task<>` or a `Task<Result<void>>`, and it and the arguments are
/// kept as by `spawn`. If it throws or fails, that is logged and closes the channel, as an error
/// that no handler took does. Passing on its own read's `Errc::end_of_stream` or `Errc::draining`
/// is no failure. Loop-only.
template <class F, class... Args>
void serve(Pipeline& pipeline, const StreamOptions& options, F session, Args... arguments) {
  static_assert(detail::TakesStream<F>,
                "a session's first parameter must be a seine::Stream, by value and not auto");
  decltype(detail::stream_of(session)) stream(pipeline, options);
  static_assert(std::is_void_v<detail::TaskValue<F, decltype(stream), Args...>>,
                "a session must give a Task<> or a Task<Result<void>>");
  auto task = std::make_unique<detail::Served>(detail::core_of(stream));
  const auto origin = detail::Origin::of(session);
  task->adopt(
      detail::run_into(&task->slot, std::move(session), std::move(stream), std::move(arguments)...),
      origin);
  detail::Served::start(std::move(task));
}

/// The same for a member function of `object`, which is a value, a pointer or a `std::ref`.
///
///     serve(pipeline, &Client::converse, shared_from_this());
template <class M, class C, class Object, class... Args>
void serve(Pipeline& pipeline, const StreamOptions& options, M C::* session, Object object,
           Args... arguments) {
  static_assert(detail::TakesStream<M C::*>,
                "a session's first parameter must be a seine::Stream, by value and not auto");
  using Peer = decltype(detail::stream_of(session));
  using Given = typename detail::CallOf<M C::*, Object, Peer, Args...>::Given;
  auto bound = [session, object = std::move(object)](Peer peer,
                                                     Args... rest) mutable -> Task<Given> {
    co_return co_await (detail::object_of<C>(object).*session)(std::move(peer), std::move(rest)...);
  };
  seine::serve(pipeline, options, std::move(bound), std::move(arguments)...);
}

/// Either of them, with the default options.
template <class F, class... Args>
  requires(!std::is_same_v<F, StreamOptions>)
void serve(Pipeline& pipeline, F session, Args... arguments) {
  seine::serve(pipeline, StreamOptions(), std::move(session), std::move(arguments)...);
}

}  // namespace seine
