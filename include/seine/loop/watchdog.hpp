#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "seine/base/address.hpp"
#include "seine/base/time.hpp"

namespace seine {

/// The watchdog's report that one call has held a loop for too long, or has let go of it.
///
///     void on_stall(const Stall& stall) {
///       if (!stall.has_recovered) page_someone(stall.to_string());
///     }
///
/// A plain value. Any thread.
struct Stall {
  /// The name of the loop's thread, such as `seine-0`.
  std::string loop = {};
  /// How long the watchdog has seen it stuck, in steps of a quarter of the threshold.
  Duration duration = {};
  /// Set in the second report of a stall, which names the same culprit as the first.
  bool has_recovered = false;

  /// The class of the innermost handler that was running, if any.
  std::string handler = {};
  /// This side's address on that handler's channel.
  Address local_address = {};
  /// The peer's address on that handler's channel.
  Address remote_address = {};

  /// The task, timer or other callback that was running, or that led to the handler, such as
  /// `task main::{lambda()#1}`. Empty if there was none.
  std::string callback = {};

  /// All of it in one line.
  [[nodiscard]] std::string to_string() const;
};

/// The options of a group's watchdog.
///
///     EventLoopGroup workers({.watchdog = {.threshold = 200ms}});
struct WatchdogOptions {
  /// How long one call may hold a loop: at least 1 ms. Zero turns the watchdog off.
  Duration threshold = std::chrono::seconds(1);
  /// Takes the reports, one at a time, on the watchdog's thread, which watches nothing meanwhile.
  /// A throw from it is logged. By default: log a warning.
  std::function<void(const Stall&)> on_stall = {};
};

}  // namespace seine
