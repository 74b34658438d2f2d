#pragma once

#include <chrono>
#include <optional>

namespace seine {

/// Options that the operating system applies to a socket. An empty one keeps its default.
/// A Unix socket ignores those of TCP and IP, and a UDP socket those of TCP. One that
/// the platform lacks fails with `Errc::unsupported_feature`.
struct SocketOptions {
  /// `TCP_NODELAY`. Seine batches writes itself, so Nagle's algorithm would only add delay.
  bool no_delay = true;
  /// `SO_KEEPALIVE`, tuned by the next three.
  bool keep_alive = false;
  /// How long a connection is silent before the first probe. By default, the system's.
  std::optional<std::chrono::seconds> keep_alive_idle = {};
  /// The time between probes. By default, the system's.
  std::optional<std::chrono::seconds> keep_alive_interval = {};
  /// How many probes may go unanswered before the connection fails. By default, the system's.
  std::optional<int> keep_alive_probes = {};
  /// `TCP_USER_TIMEOUT`: how long sent data may go unacknowledged. By default, until the system
  /// gives up resending. Linux only.
  std::optional<std::chrono::milliseconds> user_timeout = {};
  /// `SO_SNDBUF`, in bytes. By default the kernel tunes it as it goes.
  std::optional<int> send_buffer = {};
  /// `SO_RCVBUF`, in bytes. By default the kernel tunes it as it goes.
  std::optional<int> receive_buffer = {};
  /// `IP_TOS` or `IPV6_TCLASS`. By default, the system's. Not on Windows.
  std::optional<int> traffic_class = {};
  /// `SO_LINGER` of zero: closing sends a reset, and drops what the kernel has not sent.
  bool reset_on_close = false;
  /// `SO_REUSEADDR`. By default it is on for listeners alone. For a Unix listener, it replaces a
  /// socket file that nothing is bound to any more. For TCP on Windows, off is
  /// `SO_EXCLUSIVEADDRUSE`.
  std::optional<bool> reuse_address = {};
  /// `SO_REUSEPORT`, or FreeBSD's `SO_REUSEPORT_LB`. Not on Windows.
  bool reuse_port = false;
  /// `IPV6_V6ONLY`. By default a listener on `::` takes IPv4 connections too.
  bool ipv6_only = false;
  /// How many connections may wait for a listener. By default, the most that the system allows.
  std::optional<int> backlog = {};

  bool operator==(const SocketOptions&) const = default;
};

}  // namespace seine
