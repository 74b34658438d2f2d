#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "seine/base/callback.hpp"
#include "seine/base/error.hpp"
#include "seine/base/time.hpp"

namespace seine {
class EventLoop;
}

namespace seine::detail {

class LoopCore;

[[noreturn, gnu::cold]] void stop_for_empty(const char* kind) noexcept;

/// What a promise and its futures share, but for the value.
class FutureCore : public std::enable_shared_from_this<FutureCore> {
 public:
  /// Without a loop, listeners run on the thread that completes it.
  explicit FutureCore(std::shared_ptr<LoopCore> loop) noexcept : loop_(std::move(loop)) {}
  explicit FutureCore(const EventLoop& loop) noexcept;
  FutureCore(const FutureCore&) = delete;
  FutureCore& operator=(const FutureCore&) = delete;
  virtual ~FutureCore() = default;

  [[nodiscard]] bool is_done() const noexcept {
    return stage_.load(std::memory_order_acquire) == Stage::done;
  }

  bool try_fail(Error error);
  bool cancel();
  bool set_uncancellable() noexcept;

  /// Has a cancel of this one cancel `source` too, also if it has come already.
  void pass_cancel_to(FutureCore& source);

  /// A listener that has an `owner` may be dropped once that has gone, so that a future which stays
  /// pending does not collect them without end.
  void add_listener(Runnable listener, const std::shared_ptr<void>& owner = nullptr);

  bool wait_for(Duration timeout);
  void mark_observed() noexcept { observed_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool is_observed() const noexcept {
    return observed_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] const std::shared_ptr<LoopCore>& loop() const noexcept { return loop_; }

 protected:
  /// The one caller that gets true stores the result, and then publishes it.
  bool claim() noexcept;
  /// Gives the future that a cancel goes on to.
  std::weak_ptr<FutureCore> publish();

  /// Logs a failure that is about to vanish unseen.
  void report_if_unobserved(const Error& error) const noexcept;

 private:
  enum class Stage : unsigned char { pending, uncancellable, claimed, done };

  struct Listener {
    Runnable run;
    std::optional<std::weak_ptr<void>> owner;
  };

  virtual void store_error(Error error) noexcept = 0;
  virtual void on_cancelled() {}

  bool cancel_alone(std::weak_ptr<FutureCore>& source);
  void notify();
  void run_listeners() noexcept;

  std::shared_ptr<LoopCore> loop_;
  std::atomic<Stage> stage_{Stage::pending};
  std::atomic<bool> observed_{false};
  std::mutex mutex_;
  bool notifying_ = false;
  bool is_cancelled_ = false;
  std::weak_ptr<FutureCore> source_;
  std::vector<Listener> listeners_;
  /// Wake the threads in `wait_for`; called with the mutex held.
  std::vector<Runnable*> waiters_;
};

template <class T>
class FutureState : public FutureCore {
 public:
  using FutureCore::FutureCore;

  ~FutureState() override {
    if (result_ && !result_->has_value()) report_if_unobserved(result_->error());
  }

  bool try_set(Result<T> result) {
    if (!claim()) return false;
    result_.emplace(std::move(result));
    publish();
    return true;
  }

  /// Only once it is done.
  Result<T>& result() noexcept { return *result_; }

 private:
  void store_error(Error error) noexcept final { result_.emplace(failure(std::move(error))); }

  std::optional<Result<T>> result_;
};

}  // namespace seine::detail
