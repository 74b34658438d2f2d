#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "seine/bootstrap/backoff.hpp"
#include "seine/bootstrap/bootstrap.hpp"

namespace seine {

namespace detail {
class ReconnectorCore;
}

/// An attempt of a `Reconnector` that failed, or a connection that it lost.
struct ReconnectFailure {
  /// The connect step's error, or the channel's `close_reason`.
  Error error;
  /// The number that `on_attempt` got.
  std::size_t attempt;
  /// Whether a connection was lost. Otherwise none was made.
  bool was_connected;
  /// The delay before the next attempt. Nothing if it gives up.
  std::optional<Duration> retry_in;
};

/// The options of a `Reconnector`. The callbacks run on its loop, and a throw from one is logged.
struct ReconnectOptions {
  /// The delays between attempts.
  BackoffOptions backoff = {};
  /// A connection that lasts this long resets the back-off and the count of attempts. One that ends
  /// sooner is a failed attempt.
  Duration stable_after = std::chrono::seconds(10);
  /// Give up after this many failed attempts in a row.
  std::size_t max_attempts = SIZE_MAX;
  /// For one connect step. Zero means none.
  Duration connect_timeout = std::chrono::seconds(60);

  /// Before each attempt, with its number, from 1.
  std::function<void(std::size_t attempt)> on_attempt = {};
  /// With each new connection, before `when_connected` gives it.
  std::function<void(const Channel&)> on_connected = {};
  /// After each failed attempt and each lost connection. By default, they are logged.
  std::function<void(const ReconnectFailure&)> on_failure = {};
};

/// Keeps one connection up: whenever an attempt fails or the connection closes, it waits for a
/// `Backoff` and connects again.
///
///     Reconnector feed(loops, Bootstrap{}.handler(add_subscriber), upstream);
///     if (std::optional<Channel> channel = feed.channel()) channel->write(update);
///
/// It starts at once, and stays on one loop. It does not retry after `Errc::invalid_option` or
/// `Errc::illegal_state`. For a task with a `Stream` on each connection, call `serve` in the
/// bootstrap's handler. A counted handle: dropping the last one stops it. Any thread.
class Reconnector {
 public:
  /// The connect step, under the rules of `ConnectionPool::Connector`.
  using Connector = std::function<Future<Channel>(const EventLoop& loop)>;

  /// Throws `Errc::invalid_option`, or `Errc::invalid_argument` if `connector` is empty.
  Reconnector(const Loops& loops, Connector connector, ReconnectOptions options = {});

  /// Connects with `bootstrap`, which needs no group. A name is resolved for each attempt.
  Reconnector(const Loops& loops, const Bootstrap& bootstrap, const Endpoint& remote,
              ReconnectOptions options = {});

  /// The connection, while there is one.
  [[nodiscard]] std::optional<Channel> channel() const;

  /// The connection, or else the next one. If none is to come, it fails as `stop_future` does,
  /// or with `Errc::cancelled` after `stop`. Callers share it, so it cannot be cancelled.
  [[nodiscard]] Future<Channel> when_connected() const;

  /// Ends the attempt or the wait, or closes the connection. Succeeds when that is done: no
  /// callback runs any more, and they have been destroyed.
  Future<void> stop() const;

  /// Succeeds after `stop`. Fails with the last error if it gives up, or `Errc::loop_shut_down`.
  [[nodiscard]] Future<void> stop_future() const;

 private:
  [[nodiscard]] detail::ReconnectorCore& core() const noexcept;

  std::shared_ptr<detail::ReconnectorCore> core_;
};

}  // namespace seine
