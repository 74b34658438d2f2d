#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "seine/bootstrap/bootstrap.hpp"
#include "seine/bootstrap/datagram_bootstrap.hpp"
#include "seine/coro/stream.hpp"

namespace seine {

namespace detail {

inline Future<Channel> as_future(const EventLoop& /*loop*/, Future<Channel> opening) {
  return opening;
}

inline Future<Channel> as_future(const EventLoop& loop, const Result<Channel>& opened) {
  Promise<Channel> promise(loop);
  promise.try_set(opened);
  return promise.future();
}

template <class In, class Out>
Task<Result<Stream<In, Out>>> open_with(
    Callback<Future<Channel>(const EventLoop& loop, Initializer&& tail)> open,
    StreamOptions options) {
  if (this_task::is_cancelled()) co_return failure(Errc::cancelled);
  const EventLoop loop = this_task::loop();
  // Shared, since the initializer may run after this task has gone.
  const auto stream = std::make_shared<std::optional<Stream<In, Out>>>();
  Future<Channel> opening = open(loop, [weak = std::weak_ptr(stream), loop, options](Pipeline& p) {
    if (p.loop() != loop) Error(Errc::illegal_state, "a stream must be on its task's loop").raise();
    const auto wanted = weak.lock();
    if (!wanted) Error(Errc::cancelled).raise();
    wanted->emplace(p, options);
  });
  const Result<Channel> opened = co_await std::move(opening);
  if (!opened) co_return failure(opened.error());
  if (!*stream) Error(Errc::illegal_state, "open_stream: the initializer has not run").raise();
  co_return std::move(**stream);
}

template <class B>
concept Connects = std::same_as<B, Bootstrap> || std::same_as<B, DatagramBootstrap>;

template <class In, class Out, class B, class... Target>
Task<Result<Stream<In, Out>>> connect_stream(B bootstrap, const StreamOptions& options,
                                             Target... target) {
  return open_with<In, Out>(
      [bootstrap = std::move(bootstrap), target...](const EventLoop& loop,
                                                    Initializer tail) mutable {
        Initializer all = [protocol = core_of(bootstrap).initializer,
                           tail = std::move(tail)](Pipeline& pipeline) {
          if (protocol) protocol(pipeline);
          tail(pipeline);
        };
        return bootstrap.group(loop).handler(std::move(all)).connect(target...);
      },
      options);
}

}  // namespace detail

/// Makes a `Stream` of any channel that is opened with an initializer. `open` gets the task's loop,
/// which the channel must be on, and the initializer that has to run last. It gives a
/// `Future<Channel>`, or a `Result<Channel>`, as for a stream of an HTTP/2 connection.
///
///     auto open = [&](const EventLoop& loop, Initializer tail) { return dial(loop, tail); };
///     Result<Stream<Bytes>> peer = co_await open_stream<Bytes>(open);
///
/// A cancel cancels the future that `open` gave, and leaves no channel open.
template <class In, class Out = In, class F>
Task<Result<Stream<In, Out>>> open_stream(F&& open, const StreamOptions& options = {}) {
  return detail::open_with<In, Out>(
      [open = detail::vetted(std::forward<F>(open))](const EventLoop& loop,
                                                     Initializer tail) mutable {
        return detail::as_future(loop, open(loop, std::move(tail)));
      },
      options);
}

/// Connects as a `Bootstrap` or a `DatagramBootstrap` does, and gives a `Result<Stream<In, Out>>`.
///
///     const auto lines = Bootstrap{}.handler([](Pipeline& p) { p.add_last<LineDecoder>(); });
///     auto peer = co_await connect_stream<Bytes>(lines, "localhost", 8007);
///
/// The stream goes behind what the bootstrap's handler adds, if it has one. The channel is on the
/// task's loop, so the bootstrap needs no group. A cancel leaves no channel open.
template <class In, class Out = In, detail::Connects B>
auto connect_stream(const B& bootstrap, const Endpoint& remote, const StreamOptions& options = {}) {
  return detail::connect_stream<In, Out>(bootstrap, options, remote);
}

/// The same, through `Endpoint::parse`, whose error it gives.
template <class In, class Out = In, detail::Connects B>
auto connect_stream(const B& bootstrap, std::string host, std::uint16_t port,
                    const StreamOptions& options = {}) {
  return detail::connect_stream<In, Out>(bootstrap, options, std::move(host), port);
}

/// The same for a host and a port in one text.
template <class In, class Out = In, detail::Connects B>
auto connect_stream(const B& bootstrap, std::string remote, const StreamOptions& options = {}) {
  return detail::connect_stream<In, Out>(bootstrap, options, std::move(remote));
}

}  // namespace seine
