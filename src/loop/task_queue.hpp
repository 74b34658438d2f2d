#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "loop/counter.hpp"
#include "seine/base/callback.hpp"

namespace seine::detail {

/// An unbounded queue of tasks from any thread to one loop, without locks.
///
/// Tasks lie in a chain of segments. A producer claims a slot by advancing `tail_`, fills it, and
/// marks it ready. Positions count one more per segment than it has slots: `tail_` rests on that
/// extra position while the producer of the last slot links the next segment. A producer touches
/// a segment only after claiming a slot in it, so the consumer may recycle one that it has emptied.
class TaskQueue {
 public:
  TaskQueue();
  TaskQueue(const TaskQueue&) = delete;
  TaskQueue& operator=(const TaskQueue&) = delete;
  ~TaskQueue();

  /// Any thread. Once the queue is closed, gives false and leaves `task` alone. The claim is
  /// sequentially consistent, as `empty` is; the loop's sleep relies on that.
  bool push(Runnable& task, bool counted);

  /// Any thread.
  [[nodiscard]] std::uint64_t popped() const noexcept { return tasks_before(head_.get()); }
  [[nodiscard]] std::uint64_t size() const noexcept;

  // The rest is for the consumer.

  /// False if the next task is missing, or is claimed but not yet ready.
  bool pop(Runnable& task, bool& counted) noexcept;

  [[nodiscard]] bool empty() const noexcept { return head_.get() >= tail_position(); }
  [[nodiscard]] std::uint64_t head_position() const noexcept { return head_.get(); }
  [[nodiscard]] std::uint64_t tail_position() const noexcept { return tail_.load() & ~closed; }

  /// Later pushes fail. What is queued can still be popped.
  void close() noexcept { tail_.fetch_or(closed); }

 private:
  static constexpr std::uint64_t closed = std::uint64_t{1} << 63;
  static constexpr std::uint64_t lap = 256;
  static constexpr std::uint64_t slot_count = lap - 1;
  static constexpr std::uint64_t prefetch_distance = 8;

  static constexpr std::uint64_t tasks_before(std::uint64_t position) noexcept {
    return position - position / lap;
  }

  struct Slot {
    Runnable task;
    bool counted = false;
    std::atomic<bool> ready{false};
  };

  struct alignas(64) Segment {
    std::array<Slot, slot_count> slots;
    Segment* next = nullptr;
  };

  alignas(64) std::atomic<std::uint64_t> tail_{0};
  std::atomic<Segment*> tail_segment_;
  alignas(64) std::atomic<Segment*> spare_{nullptr};
  alignas(64) Counter head_;
  Segment* head_segment_;
};

}  // namespace seine::detail
