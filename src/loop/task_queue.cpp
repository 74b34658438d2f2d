#include "loop/task_queue.hpp"

#include <algorithm>
#include <memory>
#include <thread>

namespace seine::detail {

TaskQueue::TaskQueue() {
  // With a spare from the start, a loop that keeps up seldom needs memory for its tasks.
  auto spare = std::make_unique<Segment>();
  tail_segment_ = head_segment_ = new Segment;
  spare_ = spare.release();
}

TaskQueue::~TaskQueue() {
  while (head_segment_) delete std::exchange(head_segment_, head_segment_->next);
  delete spare_.load();
}

#ifdef __x86_64__
// Without this, the prefetch is one for reading.
[[gnu::target("prfchw")]]
#endif
bool TaskQueue::push(Runnable& task, bool counted) {
  std::unique_ptr<Segment> next;
  for (std::uint64_t tail = tail_.load(std::memory_order_acquire); (tail & closed) == 0;) {
    const std::uint64_t offset = tail % lap;
    if (offset == slot_count) {
      std::this_thread::yield();
      tail = tail_.load(std::memory_order_acquire);
      continue;
    }
    // Allocated before the claim, so that other producers wait for two stores at most.
    const bool last = offset + 1 == slot_count;
    if (last && !next) next.reset(spare_.exchange(nullptr, std::memory_order_acquire));
    if (last && !next) next = std::make_unique<Segment>();

    Segment* segment = tail_segment_.load(std::memory_order_acquire);
    if (!tail_.compare_exchange_weak(tail, tail + 1)) continue;
    if (last) {
      segment->next = next.release();
      tail_segment_.store(segment->next, std::memory_order_release);
      tail_.fetch_add(1);
    }
    // The consumer had these lines last, and the next claims would each wait for one.
    if (offset + prefetch_distance < slot_count) {
      __builtin_prefetch(&segment->slots[offset + prefetch_distance], /*for_writing=*/1);
    }
    Slot& slot = segment->slots[offset];
    std::construct_at(&slot.task, std::move(task));
    slot.counted = counted;
    slot.ready.store(true, std::memory_order_release);
    return true;
  }
  return false;
}

std::uint64_t TaskQueue::size() const noexcept {
  // The tail first, or all that passed through between the two loads would count as waiting.
  const std::uint64_t pushed = tasks_before(tail_position());
  return pushed - std::min(pushed, popped());
}

bool TaskQueue::pop(Runnable& task, bool& counted) noexcept {
  std::uint64_t head = head_.get();
  Slot& slot = head_segment_->slots[head % lap];
  if (!slot.ready.load(std::memory_order_acquire)) return false;
  task = std::move(slot.task);
  counted = slot.counted;
  slot.ready.store(false, std::memory_order_relaxed);
  if (++head % lap == slot_count) {
    ++head;
    Segment* emptied = head_segment_;
    head_segment_ = std::exchange(emptied->next, nullptr);
    delete spare_.exchange(emptied, std::memory_order_acq_rel);
  }
  head_.set(head);
  return true;
}

}  // namespace seine::detail
