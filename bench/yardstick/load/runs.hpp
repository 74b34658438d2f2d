// The patterns of traffic. Each throws at the first wrong, surplus or missing reply.

#pragma once

#include "options.hpp"
#include "protocol.hpp"
#include "report.hpp"

namespace load {

/// Each connection sends a batch, and the next as soon as that is answered.
Report run_closed_loop(const Options& options, Protocol& protocol);

/// One connection sends a batch, and the next when every connection has received that.
Report run_broadcast(const Options& options, Protocol& protocol);

/// A closed loop of echoed datagrams. Missing echoes are counted as `lost`, and fail a run only if
/// they outnumber one batch from each socket.
Report run_udp(const Options& options);

/// Each connection sends one batch and stays open. Measures the growth of the server's memory.
Report run_idle(const Options& options, Protocol& protocol);

}  // namespace load
