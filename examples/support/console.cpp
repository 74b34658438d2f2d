#include "support/console.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include <seine/base/error.hpp>

namespace examples {

void throw_errno(const char* action) {
  seine::Error(std::errc(errno)).with_context(action).raise();
}

bool input_can_block() {
  struct stat status{};
  if (::fstat(STDIN_FILENO, &status) < 0) throw_errno("read standard input");
  return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || ::isatty(STDIN_FILENO) == 1;
}

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout)) throw_errno("write standard output");
}

}  // namespace examples
