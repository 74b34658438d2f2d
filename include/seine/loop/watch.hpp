#pragma once

#include <memory>
#include <utility>

#include "seine/base/detail/internals.hpp"

namespace seine {

namespace detail {
class WatchCore;
}

/// Keeps a descriptor or signals watched; see `EventLoop::watch` and `EventLoop::watch_signals`.
///
/// Dropping or cancelling it ends the watch: at once on its loop, and soon from another thread. A
/// failure goes to the `on_end` of `EventLoop::watch`. Move-only. Any thread.
class [[nodiscard]] Watch {
 public:
  /// One that watches nothing.
  Watch() noexcept = default;
  Watch(Watch&&) noexcept = default;

  Watch& operator=(Watch&& other) noexcept {
    Watch(std::move(other)).core_.swap(core_);
    return *this;
  }

  ~Watch() { cancel(); }

  /// Ends the watch, if there is one.
  void cancel() noexcept;

 private:
  friend struct detail::Internals;

  explicit Watch(std::shared_ptr<detail::WatchCore> core) noexcept : core_(std::move(core)) {}

  std::shared_ptr<detail::WatchCore> core_;
};

}  // namespace seine
