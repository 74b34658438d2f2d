#pragma once

#include <utility>

namespace seine::detail {

/// Seine's own way past the private parts of a public class, which names it as a friend.
struct Internals {
  template <class Handle>
  static decltype(auto) core(const Handle& handle) {
    return handle.core();
  }

  template <class Handle, class... Parts>
  static Handle make(Parts&&... parts) {
    return Handle(std::forward<Parts>(parts)...);
  }
};

/// What stands behind a handle.
template <class Handle>
decltype(auto) core_of(const Handle& handle) {
  return Internals::core(handle);
}

/// The other way round.
template <class Handle, class... Parts>
Handle wrap(Parts&&... parts) {
  return Internals::make<Handle>(std::forward<Parts>(parts)...);
}

}  // namespace seine::detail
