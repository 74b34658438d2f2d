#pragma once

#include <vector>

#include "faults/trial.hpp"

namespace seine::test {

/// Between them, these two make every system call of the back ends.
std::vector<Scenario> socket_scenarios();
std::vector<Scenario> loop_scenarios();

/// Decoders, coroutines, timers and futures, which make no system call that the others do not.
std::vector<Scenario> pipeline_scenarios();

}  // namespace seine::test
