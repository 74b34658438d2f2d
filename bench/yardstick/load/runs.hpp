// The patterns of traffic. Each throws at the first wrong, surplus or missing reply.

#pragma once

#include "options.hpp"
#include "protocol.hpp"
#include "report.hpp"

namespace load {

/// Each connection sends a batch, and the next as soon as that is answered.
Report run_closed_loop(const Options& options, Protocol& protocol);

/// Each connection sends one batch and stays open. Measures the growth of the server's memory.
Report run_idle(const Options& options, Protocol& protocol);

}  // namespace load
