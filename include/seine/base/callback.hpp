#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "seine/base/detail/activity.hpp"

namespace seine {

namespace detail {

template <class T>
constexpr bool is_task = false;

/// For a place that calls a function and does not await what it gives.
template <class Given>
constexpr void refuse_task() noexcept {
  static_assert(
      !is_task<Given>,
      "nothing would await the Task that this function gives: start it with seine::spawn");
}

}  // namespace detail

/// A move-only function, for a `Signature` such as `void(int)`.
template <class Signature>
class Callback;

/// A move-only function. A callable of up to 48 bytes is stored without allocating.
///
///     Callback<void(int)> callback = [owned = std::make_unique<Log>()](int n) { owned->add(n); };
///
/// It owns the callable, and lets what that throws through. A null function pointer makes an empty
/// callback, and calling one is undefined. One thread at a time.
template <class R, class... Args>
class Callback<R(Args...)> {
 public:
  /// An empty callback.
  Callback() noexcept = default;

  /// Takes over `function`, or copies it if it is an lvalue.
  template <class F>
    requires(!std::is_same_v<std::decay_t<F>, Callback> &&
             std::is_invocable_r_v<R, std::decay_t<F>&, Args...>)
  Callback(F&& function) {  // NOLINT(bugprone-forwarding-reference-overload): constrained
    using Function = std::decay_t<F>;
    if constexpr (std::is_void_v<R>)
      detail::refuse_task<std::invoke_result_t<Function&, Args...>>();
    if constexpr (std::is_pointer_v<std::remove_reference_t<F>>) {
      if (!function) return;
    }
    if constexpr (fits_inline<Function>) {
      emplace<Function>(std::forward<F>(function));
    } else {
      emplace<Boxed<Function>>(std::make_unique<Function>(std::forward<F>(function)));
    }
  }

  Callback(Callback&& other) noexcept { take(other); }

  Callback& operator=(Callback&& other) noexcept {
    // The old callable goes last, since it may own `other`.
    const Callback old(std::move(*this));
    take(other);
    return *this;
  }

  ~Callback() {
    if (operations_ && operations_->destroy) operations_->destroy(storage_);
  }

  /// False if it is empty, as it is after a move.
  explicit operator bool() const noexcept { return operations_ != nullptr; }

  /// Calls the function.
  R operator()(Args... args) { return operations_->call(storage_, std::forward<Args>(args)...); }

 private:
  friend class detail::Origin;

  static constexpr std::size_t capacity = 48;

  template <class F>
  static constexpr bool fits_inline = sizeof(F) <= capacity && alignof(F) <= alignof(void*) &&
                                      std::is_nothrow_move_constructible_v<F>;

  template <class F>
  struct Boxed {
    explicit Boxed(std::unique_ptr<F> boxed) noexcept : function(std::move(boxed)) {}
    decltype(auto) operator()(Args&&... args) { return (*function)(std::forward<Args>(args)...); }
    [[nodiscard]] detail::Origin origin() const noexcept { return detail::Origin::of(*function); }
    std::unique_ptr<F> function;
  };

  struct Operations {
    R (*call)(void*, Args&&...);
    void (*relocate)(void* from, void* to) noexcept;
    void (*destroy)(void*) noexcept;
    detail::Origin (*origin)(const void*) noexcept;
  };

  template <class F>
  struct Model {
    static R call(void* self, Args&&... args) {
      return static_cast<R>((*static_cast<F*>(self))(std::forward<Args>(args)...));
    }
    static void relocate(void* from, void* to) noexcept {
      ::new (to) F(std::move(*static_cast<F*>(from)));
      destroy(from);
    }
    static void destroy(void* self) noexcept { static_cast<F*>(self)->~F(); }
    static detail::Origin origin(const void* self) noexcept {
      return detail::Origin::of(*static_cast<const F*>(self));
    }

    static constexpr Operations operations{
        &call, &relocate, std::is_trivially_destructible_v<F> ? nullptr : &destroy, &origin};
  };

  template <class F, class Source>
  void emplace(Source&& source) {
    ::new (static_cast<void*>(storage_)) F(std::forward<Source>(source));
    operations_ = &Model<F>::operations;
  }

  [[nodiscard]] detail::Origin origin() const noexcept {
    return operations_ ? operations_->origin(storage_) : detail::Origin();
  }

  void take(Callback& other) noexcept {
    operations_ = std::exchange(other.operations_, nullptr);
    if (operations_) operations_->relocate(other.storage_, storage_);
  }

  const Operations* operations_ = nullptr;
  alignas(void*) std::byte storage_[capacity];
};

/// A piece of work for a loop or a pool.
using Runnable = Callback<void()>;

}  // namespace seine
