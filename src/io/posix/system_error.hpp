#pragma once

#include <cerrno>
#include <string_view>
#include <system_error>

#include "seine/base/error.hpp"

namespace seine::io {

inline std::error_code system_code(int number = errno) noexcept {
  return {number, std::system_category()};
}

inline std::unexpected<Error> system_failure(std::string_view call, int number = errno) {
  return failure(Error(system_code(number)).with_context(call));
}

/// Repeats a system call that a signal interrupted.
template <class Call>
auto retry_interrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

}  // namespace seine::io
