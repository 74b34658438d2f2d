#include "loop/timer_heap.hpp"

#include <algorithm>

namespace seine::detail {

void TimerHeap::arm(TimerNode& node, TimePoint deadline) {
  const Entry entry{
      .deadline = std::max(deadline, floor_), .arrival = next_arrival_++, .node = &node};
  if (node.index_ < dated_) return place(node.index_, entry);
  disarm(node);
  entries_.emplace_back();
  size_.add();
  if (dated_ + 1 < entries_.size()) put(entries_.size() - 1, entries_[dated_]);
  place(dated_++, entry);
}

void TimerHeap::arm_undated(TimerNode& node, Duration delay) {
  disarm(node);
  // Built in place. GCC would copy a finished one through the stack, and stall there.
  entries_.emplace_back() = {.deadline = TimePoint(delay), .arrival = next_arrival_, .node = &node};
  ++next_arrival_;
  node.index_ = static_cast<std::uint32_t>(entries_.size() - 1);
  size_.add();
}

void TimerHeap::disarm(TimerNode& node) noexcept {
  if (!node.is_armed()) return;
  std::size_t hole = std::exchange(node.index_, TimerNode::unarmed);
  if (hole < dated_) {
    if (hole < --dated_) place(hole, entries_[dated_]);
    hole = dated_;
  }
  if (hole + 1 < entries_.size()) put(hole, entries_.back());
  entries_.pop_back();
  size_.subtract();
}

void TimerHeap::date(TimePoint now) noexcept {
  while (has_undated()) {
    Entry entry = entries_[dated_];
    entry.deadline = deadline_after(now, entry.deadline.time_since_epoch());
    place(dated_++, entry);
  }
}

void TimerHeap::place(std::size_t index, Entry entry) noexcept {
  constexpr std::size_t arity = 4;
  while (index > 0 && entry < entries_[(index - 1) / arity]) {
    put(index, entries_[(index - 1) / arity]);
    index = (index - 1) / arity;
  }
  while (index * arity + 1 < dated_) {
    const std::size_t first_child = index * arity + 1;
    std::size_t least = first_child;
    for (std::size_t child = first_child + 1; child < std::min(first_child + arity, dated_);
         ++child) {
      if (entries_[child] < entries_[least]) least = child;
    }
    if (!(entries_[least] < entry)) break;
    put(index, entries_[least]);
    index = least;
  }
  put(index, entry);
}

}  // namespace seine::detail
