#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "seine/channel/channel_group.hpp"

namespace seine::detail {

/// A promise whose listeners run on the calling thread's loop, if it has one.
template <class T>
Promise<T> promise_for_caller() {
  const std::optional<EventLoop> loop = EventLoop::current();
  auto promise =
      wrap<Promise<T>>(std::make_shared<FutureState<T>>(loop ? core_of(*loop) : nullptr));
  promise.set_uncancellable();
  return promise;
}

/// Whether a group is writable, and who waits for that. Any thread.
///
/// A waiter sets `has_waiters_` and then reads the counts; whoever lowers a count then reads
/// `has_waiters_`. So one of them sees the other, and no wake-up is lost.
class GroupFlow {
 public:
  /// Throws `Errc::invalid_option`.
  explicit GroupFlow(const ChannelGroupOptions& options);

  [[nodiscard]] const ChannelGroupOptions& options() const noexcept { return options_; }

  [[nodiscard]] bool is_writable() const noexcept {
    return members_behind_ == 0 && pending_bytes_ <= options_.high_water_mark;
  }

  /// Counts a broadcast until its last loop is through with it, unless it is refused.
  Result<void> reserve(std::size_t bytes);
  void release(std::size_t bytes) noexcept;

  void note_behind() noexcept { ++members_behind_; }
  void note_caught_up() noexcept;

  void pause_until_writable(const Channel& sender);
  Future<void> when_writable();

 private:
  void wake_if_writable() noexcept;

  const ChannelGroupOptions options_;
  std::atomic<std::size_t> pending_bytes_{0};
  std::atomic<std::size_t> members_behind_{0};
  std::atomic<bool> has_waiters_{false};

  std::mutex mutex_;
  std::unordered_map<Channel, ReadPause> paused_;
  std::vector<Promise<void>> waiting_;
};

}  // namespace seine::detail
