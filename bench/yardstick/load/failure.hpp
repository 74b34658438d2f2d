#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace load {

[[noreturn]] inline void fail(const std::string& why) { throw std::runtime_error(why); }

[[noreturn]] inline void fail(const char* call, int error) {
  throw std::system_error(error, std::generic_category(), call);
}

/// Passes on the result of a system call, unless that has failed.
inline int check(int result, const char* call) {
  if (result < 0) fail(call, errno);
  return result;
}

}  // namespace load
