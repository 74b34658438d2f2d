#pragma once

#include <string>

#include <seine/loop/event_loop_group.hpp>

namespace examples {

/// The counters of each loop, in Prometheus's text format.
std::string metrics_of(const seine::EventLoopGroup& loops);

}  // namespace examples
