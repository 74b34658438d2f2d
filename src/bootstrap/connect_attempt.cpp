#include "bootstrap/connect_attempt.hpp"

#include <optional>

#include "base/report.hpp"
#include "base/text.hpp"
#include "bootstrap/loop_resident.hpp"
#include "seine/channel/pipeline.hpp"
#include "seine/loop/timer.hpp"

namespace seine::detail {
namespace {

struct Attempt {
  Attempt(const EventLoop& home, Duration timeout)
      : loop(home), promise(home), deadline(home, [this, timeout] {
          promise.try_set(failure(explained(Errc::connect_timeout, [timeout] {
            return "the connect step timed out: option connect_timeout is " + describe(timeout);
          })));
        }) {}

  /// Any thread.
  void finish(const Result<Channel>& channel) {
    if (channel && channel->loop() != loop) {
      promise.try_set(failure(explained(Errc::invalid_argument, [] {
        return "the connect step gave a channel of another loop than its own";
      })));
    }
    if (!promise.try_set(channel) && channel) abort_unwanted(*channel);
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
  std::optional<Future<Channel>> started;
  try {
    const Future<Channel> connect = started.emplace(step());
    if (timeout > Duration::zero()) attempt->deadline.arm(timeout);
    outcome.add_listener([attempt, connect, unwanted](const Result<Channel>&) {
      attempt->deadline.cancel();
      if (unwanted == Unwanted::cancel) connect.cancel();
    });
    connect.add_listener([attempt](const Result<Channel>& channel) { attempt->finish(channel); });
  } catch (...) {
    attempt->deadline.cancel();
    if (started) abandon_connect(*started);
    attempt->promise.try_set(failure(Error::from_current_exception().with_context("connect step")));
  }
  return outcome;
}

void abort_unwanted(const Channel& channel) {
  run_or_drop(channel.loop(), [channel] {
    if (channel.is_open()) channel.pipeline().abort();
  });
}

void abandon_connect(const Future<Channel>& connect) {
  if (connect.cancel() || !connect.is_done()) return;
  if (const Result<Channel> channel = connect.result()) abort_unwanted(*channel);
}

}  // namespace seine::detail
