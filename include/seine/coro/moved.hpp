#pragma once

#include <type_traits>
#include <utility>

namespace seine {

namespace detail {

template <class T>
struct Moved {
  T& value;
};

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
constexpr bool destroys_temporaries_twice = true;
#else
constexpr bool destroys_temporaries_twice = false;
#endif

/// An aggregate or a lambda that owns something. A lambda with captures cannot be assigned to.
template <class T>
constexpr bool is_miscompiled =
    destroys_temporaries_twice && !std::is_reference_v<T> && !std::is_trivially_destructible_v<T> &&
    (std::is_aggregate_v<T> || !std::is_move_assignable_v<T>);

/// Forwards the argument of a call that stands in a `co_await` expression. A function cannot tell a
/// temporary from the result of `std::move`, so it refuses both where the first would do harm.
template <class T>
T&& vetted(T&& argument) noexcept {
  static_assert(
      !is_miscompiled<T>,
      "GCC 12 destroys the members of an aggregate or a lambda twice if it is made inside "
      "a co_await expression: give it a name, and pass that or seine::moved(name)");
  return std::forward<T>(argument);
}

template <class T>
T&& vetted(Moved<T> argument) noexcept {
  return std::move(argument.value);
}

}  // namespace detail

/// `std::move` for an argument of `Stream::write`, `Queue::push`, `offload` or `run_on`, in a form
/// that shows that the value has a name. GCC 12 needs that for an aggregate or a lambda.
///
///     http::Response response{.body = std::move(page)};
///     co_await peer.write(moved(response));
template <class T>
detail::Moved<T> moved(T& value) noexcept {
  return {value};
}

}  // namespace seine
