#include "seine/base/time.hpp"

#include <ctime>

#include "base/simulator.hpp"

namespace seine {

std::chrono::sys_seconds calendar_time() noexcept {
  namespace chrono = std::chrono;
  if (const detail::Simulator* simulator = detail::Simulator::current) {
    // Later than any real file's last change.
    return chrono::sys_days(chrono::year(2100) / 1 / 1) +
           chrono::floor<chrono::seconds>(simulator->elapsed());
  }
  // It costs less than `system_clock`, and every HTTP response asks.
  return chrono::sys_seconds(chrono::seconds(std::time(nullptr)));
}

}  // namespace seine
