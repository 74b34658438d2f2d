#pragma once

#include <optional>

namespace seine::io {

/// Where systems differ in the numbers of their socket options, or lack one.
struct Dialect {
  struct ByVersion {
    int ipv4;
    int ipv6;
  };

  int keep_alive_idle;
  int keep_alive_interval;
  int keep_alive_probes;
  std::optional<int> user_timeout = {};
  std::optional<int> reuse_port = {};
  /// Has each datagram come with the address that it was sent to.
  ByVersion report_destination;
  /// While it is on, a socket gets the groups that any other has joined.
  std::optional<ByVersion> multicast_all = {};
  bool has_traffic_class = true;
  bool has_unix_sockets = true;
  bool has_abstract_names = false;
  /// Whether accepted sockets are known to have their listener's `TCP_NODELAY`.
  bool passes_no_delay_on = false;
  bool binds_to_groups = true;
  /// Windows binds beside closing connections anyway, and its `SO_REUSEADDR` would take a live
  /// port. So there, `reuse_address` on does nothing for TCP, and off sets this.
  std::optional<int> tcp_exclusive_address = {};
  /// What UDP sockets need beside `SO_REUSEADDR` to share a wildcard address.
  std::optional<int> udp_reuse_port = {};
  /// Whether a join that names a source can leave the interface to the routing table.
  bool routes_source_joins = true;
  /// Whether an IPv6 socket wants even an IPv4 source address in its own terms.
  bool maps_sources = false;
};

extern const Dialect dialect;

}  // namespace seine::io
