#pragma once

namespace seine::detail {

inline constinit thread_local char thread_marker = 0;

/// Identifies the calling thread without a call, so that every pipeline hop can check it.
inline const void* thread_token() noexcept { return &thread_marker; }

/// Stops the program: `call` was made off its loop.
[[noreturn, gnu::cold]] void wrong_thread(const char* call) noexcept;

}  // namespace seine::detail
