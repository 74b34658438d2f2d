#include "channel/group_flow.hpp"

#include <string>

namespace seine::detail {

GroupFlow::GroupFlow(const ChannelGroupOptions& options) : options_(options) {
  const auto refuse = [](const std::string& text) {
    Error(Errc::invalid_option, "option " + text).raise();
  };
  if (options.grace_period <= Duration::zero()) refuse("grace_period must be above zero");
  if (options.min_progress == 0) refuse("min_progress must be at least 1");
  if (options.max_pending_bytes < options.high_water_mark) {
    refuse("max_pending_bytes (" + std::to_string(options.max_pending_bytes) +
           ") must not be below high_water_mark (" + std::to_string(options.high_water_mark) + ')');
  }
}

Result<void> GroupFlow::reserve(std::size_t bytes) {
  std::size_t pending = pending_bytes_.load();
  do {
    if (pending > options_.max_pending_bytes) {
      return failure({Errc::write_queue_full,
                      "broadcast: too many bytes are waiting for a busy loop: the group's option "
                      "max_pending_bytes is " +
                          std::to_string(options_.max_pending_bytes)});
    }
  } while (!pending_bytes_.compare_exchange_weak(pending, pending + bytes));
  return {};
}

void GroupFlow::release(std::size_t bytes) noexcept {
  pending_bytes_ -= bytes;
  wake_if_writable();
}

void GroupFlow::note_caught_up() noexcept {
  --members_behind_;
  wake_if_writable();
}

void GroupFlow::pause_until_writable(const Channel& sender) {
  if (is_writable()) return;
  // Outside the lock, since it may call a user's driver.
  ReadPause pause = sender.pause_reading();
  const std::scoped_lock lock(mutex_);
  has_waiters_ = true;
  if (!is_writable()) paused_.try_emplace(sender, std::move(pause));
}

Future<void> GroupFlow::when_writable() {
  Promise<void> promise = promise_for_caller<void>();
  Future<void> future = promise.future();
  const std::scoped_lock lock(mutex_);
  has_waiters_ = true;
  if (is_writable()) {
    promise.set();
  } else {
    waiting_.push_back(std::move(promise));
  }
  return future;
}

void GroupFlow::wake_if_writable() noexcept {
  // Half the mark, so that a sender is not woken for each broadcast that gets through.
  if (!has_waiters_ || members_behind_ > 0 || pending_bytes_ > options_.high_water_mark / 2) return;
  std::unique_lock lock(mutex_);
  has_waiters_ = false;
  paused_.clear();
  std::vector<Promise<void>> waiting = std::exchange(waiting_, {});
  lock.unlock();
  for (Promise<void>& promise : waiting) promise.try_set();
}

}  // namespace seine::detail
