#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "loop/counter.hpp"
#include "seine/loop/timer.hpp"

namespace seine::detail {

/// Armed timers, by deadline and then by arrival. A 4-ary heap that holds the keys itself, so that
/// sifting stays within its own cache lines.
///
/// Behind the heap lie the undated timers, which have a delay and no deadline yet. Most of those
/// are cancelled or armed again before they get one, and so cost no reading of the clock and no
/// sifting.
class TimerHeap {
 public:
  struct Entry {
    TimePoint deadline;
    std::uint64_t arrival;
    TimerNode* node;

    bool operator<(const Entry& other) const noexcept {
      return std::tie(deadline, arrival) < std::tie(other.deadline, other.arrival);
    }
  };

  /// With room, so that a loop which has few timers can arm one to rest when memory is short.
  TimerHeap() { entries_.reserve(64); }

  /// Adds the node, or moves it if it is armed. If it throws `std::bad_alloc`, nothing has changed.
  void arm(TimerNode& node, TimePoint deadline);
  void arm_undated(TimerNode& node, Duration delay);
  void disarm(TimerNode& node) noexcept;

  [[nodiscard]] bool has_undated() const noexcept { return dated_ < entries_.size(); }

  /// Counts the delays of the undated timers from `now`.
  void date(TimePoint now) noexcept;

  /// From now on, arming for a time before `floor` arms for `floor`.
  void set_floor(TimePoint floor) noexcept { floor_ = floor; }

  /// Any thread.
  [[nodiscard]] std::uint64_t size() const noexcept { return size_.get(); }

  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }
  [[nodiscard]] const Entry& first() const noexcept { return entries_.front(); }
  [[nodiscard]] std::span<const Entry> entries() const noexcept { return entries_; }
  [[nodiscard]] std::uint64_t next_arrival() const noexcept { return next_arrival_; }

  /// Of those that are dated.
  [[nodiscard]] TimePoint next_deadline() const noexcept {
    return dated_ == 0 ? TimePoint::max() : first().deadline;
  }

 private:
  /// Moves the hole at `index` to where `entry` belongs, and fills it.
  void place(std::size_t index, Entry entry) noexcept;

  void put(std::size_t index, const Entry& entry) noexcept {
    entries_[index] = entry;
    entry.node->index_ = static_cast<std::uint32_t>(index);
  }

  std::vector<Entry> entries_;
  /// How many of them form the heap.
  std::size_t dated_ = 0;
  Counter size_;
  std::uint64_t next_arrival_ = 0;
  TimePoint floor_ = TimePoint::min();
};

}  // namespace seine::detail
