#pragma once

#include <memory>

#include "seine/base/detail/intrusive_list.hpp"
#include "seine/loop/event_loop.hpp"

namespace seine::detail {

/// Runs `task(true)` on `loop`, inline if the caller is there. No cap on tasks refuses it. If the
/// loop takes no more, `task(false)` runs on some thread once it has terminated.
void run_on(const EventLoop& loop, Callback<void(bool on_loop)> task);

/// The same for what must not be lost to a failed allocation, and is of no use once the loop takes
/// no more. It needs no memory if `task` is stored inline.
void run_or_drop(const EventLoop& loop, Runnable task);

/// Loop-only state whose handles may be dropped on any thread. Its loop keeps it alive from
/// `move_in` to `move_out`, so that it can let go of timers and channels there.
class LoopResident : public ListNode {
 public:
  /// Called once the loop's channels have closed. It must move out.
  virtual void loop_shut_down() = 0;

 protected:
  LoopResident() = default;
  virtual ~LoopResident() = default;

  /// Only while `loop` is not shutting down.
  void move_in(const EventLoop& loop, std::shared_ptr<void> self);

  /// May destroy this.
  void move_out() noexcept;

  [[nodiscard]] bool is_resident() const noexcept { return is_linked(); }

 private:
  std::shared_ptr<void> self_;
};

}  // namespace seine::detail
