#pragma once

#include "seine/base/detail/activity.hpp"

namespace seine::detail {

/// Identifies the calling thread without a call, so that every pipeline hop can check it. A hop
/// writes to this variable anyway, and so looks up only one.
inline const Activity* thread_token() noexcept { return &this_activity; }

/// Stops the program: `call` was made off its loop.
[[noreturn, gnu::cold]] void wrong_thread(const char* call) noexcept;

}  // namespace seine::detail
