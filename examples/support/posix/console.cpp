#include "support/console.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

namespace examples {
namespace {

/// A file is always ready, and cannot be watched.
bool input_can_block() {
  struct stat status{};
  return ::fstat(STDIN_FILENO, &status) == 0 &&
         (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || ::isatty(STDIN_FILENO) == 1);
}

struct Input {
  const bool can_block = input_can_block();
  seine::Watch watch;
};

}  // namespace

// Seine's sockets never raise it.
void prepare_console() { std::signal(SIGPIPE, SIG_IGN); }

seine::Future<seine::Bytes> read_input(const seine::EventLoop& loop) {
  Input& input = loop.local<Input>();
  if (!input.can_block) return loop.schedule({}, [] {}).then(read_input_now);
  // That of a read which was cancelled.
  input.watch.cancel();
  seine::Promise<void> ready(loop);
  const seine::Future<void> future = ready.future();
  input.watch = loop.watch(STDIN_FILENO, {.read = true},
                           [&input, ready = std::move(ready)](seine::Readiness) mutable {
                             input.watch.cancel();
                             ready.set();
                           });
  return future.then(read_input_now);
}

}  // namespace examples
