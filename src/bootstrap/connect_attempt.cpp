#include "bootstrap/connect_attempt.hpp"

#include "base/text.hpp"
#include "seine/loop/timer.hpp"

namespace seine::detail {
namespace {

struct Attempt {
  Attempt(const EventLoop& home, Duration timeout)
      : loop(home), promise(home), deadline(home, [this, timeout] {
          promise.try_set(failure(
              {Errc::connect_timeout,
               "the connect step timed out: option connect_timeout is " + describe(timeout)}));
        }) {}

  /// Any thread.
  void finish(const Result<Channel>& channel) {
    if (channel && channel->loop() != loop) {
      promise.try_set(failure({Errc::invalid_argument,
                               "the connect step gave a channel of another loop than its own"}));
    }
    if (!promise.try_set(channel) && channel) channel->abort();
  }

  const EventLoop loop;
  Promise<Channel> promise;
  Timer deadline;
};

}  // namespace

Future<Channel> attempt_connect(const EventLoop& loop, Callback<Future<Channel>()> step,
                                Unwanted unwanted, Duration timeout) {
  const auto attempt = std::make_shared<Attempt>(loop, timeout);
  Future<Channel> outcome = attempt->promise.future();
  try {
    const Future<Channel> connect = step();
    if (timeout > Duration::zero()) attempt->deadline.arm(timeout);
    outcome.add_listener([attempt, connect, unwanted](const Result<Channel>&) {
      attempt->deadline.cancel();
      if (unwanted == Unwanted::cancel) connect.cancel();
    });
    connect.add_listener([attempt](const Result<Channel>& channel) { attempt->finish(channel); });
  } catch (...) {
    attempt->promise.try_set(failure(Error::from_current_exception().with_context("connect step")));
  }
  return outcome;
}

}  // namespace seine::detail
