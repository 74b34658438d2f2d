#pragma once

#include "seine/channel/channel.hpp"

namespace seine::detail {

/// What to do with a connect step that is no longer wanted.
enum class Unwanted {
  /// For `Bootstrap::connect`, which then closes its channel.
  cancel,
  /// For a user's step. Cancelling it between two of its steps would leave the channel open, with
  /// no owner.
  abort_when_done,
};

/// Runs `step` under `timeout`, which is the option `connect_timeout`. The future belongs to `loop`
/// and gives only a channel of that loop. Cancelling it leaks nothing, and its owner must do so
/// when the loop shuts down. Loop-only.
Future<Channel> attempt_connect(const EventLoop& loop, Callback<Future<Channel>()> step,
                                Unwanted unwanted, Duration timeout);

/// Aborts a connection that nobody wants, without needing memory. Any thread.
void abort_unwanted(const Channel& channel);

/// For a connect that there is no memory to listen to: cancels it, or aborts what it has given.
void abandon_connect(const Future<Channel>& connect);

}  // namespace seine::detail
