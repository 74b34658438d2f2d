#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <typeinfo>

#pragma GCC visibility push(default)

namespace seine {
class Context;
}

/// Each thread notes whose code it is running, so that the watchdog can tell from outside.
namespace seine::detail {

/// Why a callback is being called.
enum class Role : std::uint8_t {
  other,
  task,
  timer,
  listener,
  completion,
  watch,
  shutdown_hook,
  initializer,
  destructor,
  coroutine,
};

/// What finds a callback in the source: its type or, for a plain function, its address. It is one
/// word with its role, so that another thread cannot read half of it.
class Origin {
 public:
  constexpr Origin() noexcept = default;
  explicit Origin(const std::type_info& type) noexcept
      : word_(std::uint64_t{reinterpret_cast<std::uintptr_t>(&type)} << address_shift) {}

  template <class F>
  static Origin of(const F& callback) noexcept {
    if constexpr (std::is_pointer_v<F>) {
      return Origin(std::uint64_t{reinterpret_cast<std::uintptr_t>(callback)} << address_shift |
                    function_bit);
    } else if constexpr (requires { requires std::same_as<decltype(callback.origin()), Origin>; }) {
      return callback.origin();
    } else {
      return Origin(typeid(F));
    }
  }

  /// Looks inside a `std::function`.
  template <template <class> class Function, class R, class... Args>
    requires requires(Function<R(Args...)> callback) { callback.target_type(); }
  static Origin of(const Function<R(Args...)>& callback) noexcept {
    const auto* plain = callback.template target<R (*)(Args...)>();
    return plain ? of(*plain) : Origin(callback.target_type());
  }

  [[nodiscard]] Origin as(Role role) const noexcept {
    return Origin(word_ | static_cast<std::uint64_t>(role));
  }

  explicit operator bool() const noexcept { return word_ != 0; }
  [[nodiscard]] Role role() const noexcept { return static_cast<Role>(word_ & (function_bit - 1)); }
  [[nodiscard]] bool is_function() const noexcept { return (word_ & function_bit) != 0; }

  /// Of the function, or else of the `std::type_info`.
  [[nodiscard]] const void* address() const noexcept {
    return reinterpret_cast<const void*>(static_cast<std::uintptr_t>(word_ >> address_shift));
  }

 private:
  friend struct Activity;

  static constexpr std::uint64_t function_bit = 16;
  static constexpr unsigned address_shift = 5;

  explicit Origin(std::uint64_t word) noexcept : word_(word) {}

  std::uint64_t word_ = 0;
};

/// Only its own thread writes it, with plain stores.
struct Activity {
  [[nodiscard]] Origin callback() const noexcept {
    return Origin(callback_word.load(std::memory_order_relaxed));
  }
  void set_callback(Origin origin) noexcept {
    callback_word.store(origin.word_, std::memory_order_relaxed);
  }

  /// Counts a step, unless this is inside a handler or a callback.
  void note_progress() noexcept {
    if (!handler.load(std::memory_order_relaxed) && !callback()) count_step();
  }

  void count_step() noexcept {
    steps.store(steps.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  /// The innermost handler that was entered since the innermost callback was.
  std::atomic<const Context*> handler{nullptr};
  std::atomic<std::uint64_t> callback_word{0};
  std::atomic<std::uint64_t> steps{0};
};

inline constinit thread_local Activity this_activity;

/// Marks the time that a handler runs. It is all that the watchdog costs a hop.
class RunningHandler {
 public:
  explicit RunningHandler(const Context* ctx) noexcept
      : outer_(this_activity.handler.load(std::memory_order_relaxed)) {
    this_activity.handler.store(ctx, std::memory_order_relaxed);
  }

  RunningHandler(const RunningHandler&) = delete;
  RunningHandler& operator=(const RunningHandler&) = delete;
  ~RunningHandler() { this_activity.handler.store(outer_, std::memory_order_relaxed); }

 private:
  const Context* outer_;
};

/// Marks the time that a user's callback runs.
///
///     const RunningCallback running(Role::timer, on_expiry);
class RunningCallback {
 public:
  /// `owner` is the handler that it belongs to, if any.
  explicit RunningCallback(Origin origin, const Context* owner = nullptr) noexcept
      : outer_(enter(origin)), handler_(owner) {}

  template <class F>
  RunningCallback(Role role, const F& callback, const Context* owner = nullptr) noexcept
      : RunningCallback(Origin::of(callback).as(role), owner) {}

  RunningCallback(const RunningCallback&) = delete;
  RunningCallback& operator=(const RunningCallback&) = delete;
  ~RunningCallback() { this_activity.set_callback(outer_); }

 private:
  static Origin enter(Origin origin) noexcept {
    this_activity.note_progress();
    const Origin outer = this_activity.callback();
    this_activity.set_callback(origin);
    return outer;
  }

  Origin outer_;
  RunningHandler handler_;
};

}  // namespace seine::detail

#pragma GCC visibility pop
