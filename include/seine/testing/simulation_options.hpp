#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "seine/base/time.hpp"
#include "seine/loop/event_loop_group.hpp"

namespace seine {

/// How a simulated network and its hosts behave when nothing is broken. A chance is from 0 to 1.
struct NetworkOptions {
  /// One way, between two hosts.
  Duration latency = std::chrono::milliseconds(1);
  /// Each packet takes up to this much longer.
  Duration jitter = std::chrono::microseconds(500);
  /// The bytes a second that each host can send. Zero means no limit.
  std::uint64_t bandwidth = 125'000'000;
  /// The most bytes of a connection that travel together.
  std::size_t segment_size = std::size_t{16} << 10;
  /// What a socket holds in each direction, unless its own options say otherwise.
  std::size_t socket_buffer = std::size_t{256} << 10;
  /// The chance that a read gives only a part of what it could.
  double short_reads = 0.1;
  /// The same for a send.
  double short_writes = 0.1;
  /// The chance that a socket's event, a loop's turn or an offloaded job comes late.
  double late_completions = 0.05;
  /// The most that it is late by.
  Duration max_lateness = std::chrono::milliseconds(5);
};

/// What goes wrong in a simulation, where its seed decides. By default, nothing does.
struct Faults {
  /// The chance that a segment with data resets its connection.
  double resets = 0;
  /// The chance that a listener's host refuses a connection.
  double refusals = 0;
  /// The chance that resolving a name gives `Errc::resolve_failed`.
  double failed_lookups = 0;
  /// The chance that a datagram is lost.
  double datagram_loss = 0;
  /// The chance that it comes twice.
  double datagram_duplication = 0;
  /// The chance that it is overtaken.
  double datagram_reordering = 0;
  /// About this often, two hosts cannot reach each other. Zero is never.
  Duration partition_every = {};
  /// The longest that they cannot.
  Duration max_partition = std::chrono::seconds(30);
  /// About this often, a host that has a program crashes. Zero is never.
  Duration crash_every = {};
  /// It restarts within this time.
  Duration max_downtime = std::chrono::seconds(30);
};

/// Which kind of back end a simulated loop acts as.
enum class IoStyle {
  by_seed,     ///< Either, drawn for each loop.
  readiness,   ///< As epoll: it reads and sends in its turn.
  completion,  ///< As io_uring: sends go between turns, and input can arrive during a pause.
};

/// The options of a `Simulation`.
struct SimulationOptions {
  /// Decides every delay and fault.
  std::uint64_t seed = 1;
  /// How the network behaves at first.
  NetworkOptions network = {};
  /// What goes wrong at first.
  Faults faults = {};
  /// The kind of back end that the loops act as.
  IoStyle style = IoStyle::by_seed;
  /// A wait without a time-out of its own fails after this much virtual time.
  Duration max_wait = std::chrono::hours(24);
  /// Any one wait fails after this many events, since something must then be spinning.
  std::uint64_t max_events = 10'000'000;
  /// Takes a line for each event. If there is none and the environment variable `SEINE_TIMELINE`
  /// is 1, the lines go to standard error.
  std::function<void(std::string_view line)> timeline = {};
};

class SimulatedHost;

/// The options of a `SimulatedHost`.
struct HostOptions {
  /// Runs when the host is added, and after each restart, as a process's `main` would. It returns
  /// once it has set things going.
  std::function<void(SimulatedHost& host)> program = {};
  /// Its IP addresses. By default it has one, from 10.0.0.1 on.
  std::vector<std::string> addresses = {};
  /// For `SimulatedHost::loops`. What concerns threads has no effect.
  LoopGroupOptions group = {.size = 1};
};

}  // namespace seine
