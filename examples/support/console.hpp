#pragma once

namespace examples {

/// Throws the error of `errno`, as the failure of `action`.
[[noreturn]] void throw_errno(const char* action);

/// Whether standard input needs a watch. A file is always ready, and cannot be watched.
bool input_can_block();

/// Throws if anything that was written to standard output has failed.
void flush_output();

}  // namespace examples
