#pragma once

#include <mutex>
#include <typeinfo>

#include "seine/base/detail/activity.hpp"
#include "seine/loop/watchdog.hpp"

namespace seine::detail {

/// A stall whose culprit has no name yet. It points to nothing that a loop may free.
struct Sighting {
  Stall stall;
  const std::type_info* handler = nullptr;
  Origin callback = {};
};

/// Fills in the culprit from another thread's `activity`, under that thread's `inspection_mutex`.
void inspect(const Activity& activity, std::mutex& inspection, Sighting& sighting);

/// Fills in the handler's class and addresses. Any thread. The channel layer defines it.
void inspect_handler(const Context& ctx, Sighting& sighting);

/// Names the culprit, which is slow.
Stall name_culprit(const Sighting& sighting);

/// Set on a thread that is watched.
inline constinit thread_local std::mutex* inspection_mutex = nullptr;

/// Call it between making a context and running its handler, and again before freeing it. An
/// inspection then sees the context whole or not at all, though hops publish it without ordering.
inline void wait_for_inspection() noexcept {
  if (inspection_mutex) const std::scoped_lock lock(*inspection_mutex);
}

}  // namespace seine::detail
