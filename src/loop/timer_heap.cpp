#include "loop/timer_heap.hpp"

#include <algorithm>

namespace seine::detail {

void TimerHeap::arm(TimerNode& node, TimePoint deadline) {
  const Entry entry{
      .deadline = std::max(deadline, floor_), .arrival = next_arrival_++, .node = &node};
  if (node.is_armed()) return place(node.index_, entry);
  entries_.push_back(entry);
  size_.add();
  place(entries_.size() - 1, entry);
}

void TimerHeap::disarm(TimerNode& node) noexcept {
  if (!node.is_armed()) return;
  const std::size_t index = std::exchange(node.index_, TimerNode::unarmed);
  const Entry last = entries_.back();
  entries_.pop_back();
  size_.subtract();
  if (index < entries_.size()) place(index, last);
}

void TimerHeap::place(std::size_t index, Entry entry) noexcept {
  constexpr std::size_t arity = 4;
  const auto fill = [&](const Entry& with) {
    entries_[index] = with;
    with.node->index_ = static_cast<std::uint32_t>(index);
  };
  while (index > 0 && entry < entries_[(index - 1) / arity]) {
    fill(entries_[(index - 1) / arity]);
    index = (index - 1) / arity;
  }
  while (index * arity + 1 < entries_.size()) {
    const std::size_t first_child = index * arity + 1;
    std::size_t least = first_child;
    for (std::size_t child = first_child + 1;
         child < std::min(first_child + arity, entries_.size()); ++child) {
      if (entries_[child] < entries_[least]) least = child;
    }
    if (!(entries_[least] < entry)) break;
    fill(entries_[least]);
    index = least;
  }
  fill(entry);
}

}  // namespace seine::detail
