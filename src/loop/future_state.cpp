#include "seine/loop/detail/future_state.hpp"

#include <algorithm>
#include <condition_variable>

#include "base/report.hpp"
#include "base/simulator.hpp"
#include "loop/loop_core.hpp"
#include "seine/buffer/detail/pooled_queue.hpp"

namespace seine::detail {
namespace {

constexpr unsigned max_nested_notifications = 8;

constinit thread_local unsigned nested_notifications = 0;

/// Where there is no loop to take them, notifications that would nest too deep wait here.
constinit thread_local PooledQueue<Runnable>* postponed = nullptr;

void run_without_nesting(Runnable notification) {
  if (postponed) return postponed->push_back(std::move(notification));
  PooledQueue<Runnable> queue;
  postponed = &queue;
  notification();
  while (!queue.empty()) queue.pop_front()();
  postponed = nullptr;
}

}  // namespace

void stop_for_empty(const char* kind) noexcept {
  stop_program(std::string("a ") + kind + " was used after it was moved from");
}

FutureCore::FutureCore(const EventLoop& loop) noexcept : loop_(core_of(loop)) {}

bool FutureCore::claim() noexcept {
  Stage stage = stage_.load(std::memory_order_relaxed);
  while (stage < Stage::claimed) {
    if (stage_.compare_exchange_weak(stage, Stage::claimed)) return true;
  }
  return false;
}

bool FutureCore::try_fail(Error error) {
  if (!claim()) return false;
  store_error(std::move(error));
  publish();
  return true;
}

bool FutureCore::cancel() {
  std::weak_ptr<FutureCore> next;
  if (!cancel_alone(next)) return false;
  // A loop, so that a long chain needs no stack.
  while (const std::shared_ptr<FutureCore> source = next.lock()) {
    if (!source->cancel_alone(next)) break;
  }
  return true;
}

void FutureCore::pass_cancel_to(FutureCore& source) {
  {
    const std::scoped_lock lock(mutex_);
    if (!is_done()) {
      source_ = source.weak_from_this();
      return;
    }
  }
  if (is_cancelled_) source.cancel();
}

bool FutureCore::cancel_alone(std::weak_ptr<FutureCore>& source) {
  Stage expected = Stage::pending;
  if (!stage_.compare_exchange_strong(expected, Stage::claimed)) return false;
  // The caller's future may belong to the work that is dropped here.
  const std::shared_ptr<FutureCore> self = shared_from_this();
  store_error(Errc::cancelled);
  mark_observed();
  is_cancelled_ = true;
  source = publish();
  on_cancelled();
  return true;
}

bool FutureCore::set_uncancellable() noexcept {
  Stage expected = Stage::pending;
  return stage_.compare_exchange_strong(expected, Stage::uncancellable) ||
         expected == Stage::uncancellable;
}

std::weak_ptr<FutureCore> FutureCore::publish() {
  // Whoever sees it done may destroy the promise, while this call is still under way.
  const std::shared_ptr<FutureCore> self = shared_from_this();
  std::weak_ptr<FutureCore> source;
  {
    const std::scoped_lock lock(mutex_);
    source.swap(source_);
    stage_.store(Stage::done, std::memory_order_release);
    for (Runnable* wake : waiters_) (*wake)();
    if (listeners_.empty()) return source;
    notifying_ = true;
  }
  notify();
  return source;
}

void FutureCore::add_listener(Runnable listener, const std::shared_ptr<void>& owner) {
  mark_observed();
  std::vector<Listener> orphans;  // Destroyed outside the lock.
  {
    const std::scoped_lock lock(mutex_);
    if (owner && listeners_.size() == listeners_.capacity()) {
      const auto is_wanted = [](const Listener& old) {
        return !old.owner || !old.owner->expired();
      };
      // Before any is moved, since it may throw.
      orphans.reserve(2 * static_cast<std::size_t>(std::ranges::count_if(listeners_, is_wanted)));
      orphans.swap(listeners_);
      for (Listener& old : orphans) {
        if (is_wanted(old)) listeners_.push_back(std::move(old));
      }
    }
    listeners_.push_back(
        {.run = std::move(listener),
         .owner = owner ? std::optional<std::weak_ptr<void>>(owner) : std::nullopt});
    if (!is_done() || std::exchange(notifying_, true)) return;
  }
  notify();
}

void FutureCore::notify() {
  const bool on_loop = !loop_ || loop_->in_loop();
  Runnable notification = [self = shared_from_this()] { self->run_listeners(); };
  if (on_loop && nested_notifications < max_nested_notifications) return notification();
  if (loop_ && loop_->post(std::move(notification))) return;
  // NOLINTBEGIN(bugprone-use-after-move): a failed post leaves it alone
  if (on_loop || loop_->termination().is_done())
    return run_without_nesting(std::move(notification));
  // The loop takes no more tasks but is still running its last, which listeners must not overlap.
  loop_->termination().add_listener(
      [later = std::move(notification)](const Result<void>&) mutable { later(); });
  // NOLINTEND(bugprone-use-after-move)
}

void FutureCore::run_listeners() noexcept {
  ++nested_notifications;
  for (;;) {
    std::vector<Listener> batch;
    {
      const std::scoped_lock lock(mutex_);
      batch.swap(listeners_);
      notifying_ = !batch.empty();
    }
    if (batch.empty()) break;
    for (Listener& listener : batch)
      run_logged("a future's listener", std::exchange(listener.run, {}));
  }
  --nested_notifications;
}

bool FutureCore::wait_for(Duration timeout) {
  if (is_done() || timeout <= Duration::zero()) return is_done();
  if (LoopCore::current()) {
    Error(Errc::would_deadlock,
          "waiting for a pending future would block an event loop; add a listener instead")
        .raise();
  }
  if (loop_ && loop_->in_loop()) {
    Error(Errc::would_deadlock,
          "this thread drives the future's loop and cannot wait for it; use ManualLoop::run_until")
        .raise();
  }
  if (Simulator::current) return Simulator::current->wait([this] { return is_done(); }, timeout);
  std::condition_variable changed;
  Runnable wake = [&changed] { changed.notify_one(); };
  std::unique_lock lock(mutex_);
  waiters_.push_back(&wake);
  const bool done =
      changed.wait_until(lock, deadline_after(std::chrono::steady_clock::now(), timeout),
                         [this] { return is_done(); });
  std::erase(waiters_, &wake);
  return done;
}

void FutureCore::report_if_unobserved(const Error& error) const noexcept {
  if (is_observed()) return;
  // These come with any shutdown, and call for no action.
  const bool routine = error == Errc::abandoned || error == Errc::cancelled ||
                       error == Errc::closed_channel || error == Errc::loop_shut_down;
  log_composed(routine ? LogLevel::debug : LogLevel::warning,
               [&] { return "a future failed and nobody looked: " + error.message(); });
}

}  // namespace seine::detail
