#pragma once

#include <memory>
#include <vector>

#include "seine/loop/event_loop_group.hpp"

namespace seine {

/// Where a bootstrap puts channels: on a group's loops in turn, or on one loop.
///
/// A counted handle, which may outlive the group; what is then started on it fails. Any thread.
class Loops {
 public:
  /// All the loops of `group`, taken as its chooser says.
  Loops(const EventLoopGroup& group) noexcept : set_(detail::core_of(group)) {}
  /// That loop alone.
  Loops(const EventLoop& loop) : set_(std::make_shared<detail::LoopSet>(std::vector{loop})) {}

  /// The caller's loop if it is one of these, and else the next in turn. Any thread.
  [[nodiscard]] const EventLoop& pick() const {
    const EventLoop* const own = set_->callers();
    return own ? *own : set_->next();
  }

 private:
  friend struct detail::Internals;

  [[nodiscard]] const std::shared_ptr<detail::LoopSet>& core() const noexcept { return set_; }

  std::shared_ptr<detail::LoopSet> set_;
};

}  // namespace seine
