#pragma once

namespace seine::detail {

/// What a loop asks of its coroutines. The layer `coro` provides it. Loop-only.
class Coroutines {
 public:
  Coroutines() = default;
  Coroutines(const Coroutines&) = delete;
  Coroutines& operator=(const Coroutines&) = delete;
  virtual ~Coroutines() = default;

  [[nodiscard]] virtual bool has_any() const noexcept = 0;
  [[nodiscard]] bool has_ready() const noexcept { return has_ready_; }

  /// Resumes those that are ready, for a bounded share of a turn.
  virtual void run_ready() noexcept = 0;

  virtual void cancel_all() noexcept = 0;

  /// Ends them without resuming them.
  virtual void destroy_all() noexcept = 0;

 protected:
  bool has_ready_ = false;
};

}  // namespace seine::detail
