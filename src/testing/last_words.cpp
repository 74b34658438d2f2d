#include "testing/last_words.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

// Null without a sanitizer, which ends the program by no signal.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_set_death_callback(void (*callback)());

namespace seine::detail {
namespace {

constexpr std::array fatal_signals{SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};

std::array<struct sigaction, fatal_signals.size()> earlier_actions;
std::array<char, 256> words;
std::atomic<std::size_t> word_count{0};
unsigned instances = 0;

void say() {
  [[maybe_unused]] const ssize_t written =
      ::write(STDERR_FILENO, words.data(), word_count.exchange(0));
}

void restore_actions() {
  for (std::size_t i = 0; i < fatal_signals.size(); ++i) {
    ::sigaction(fatal_signals[i], &earlier_actions[i], nullptr);
  }
}

void on_fatal_signal(int signal, siginfo_t* info, void* /*context*/) {
  say();
  restore_actions();
  // A fault comes again by itself, and then from where it happened. One that was sent does not.
  if (info->si_code <= 0) ::raise(signal);
}

/// Without it, no handler can run after a stack overflow. It stays, as a sanitizer's own does.
void give_thread_a_spare_stack() {
  static std::array<char, std::size_t{64} << 10> memory;
  stack_t stack{};
  if (::sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  stack.ss_sp = memory.data();
  stack.ss_flags = 0;
  stack.ss_size = memory.size();
  ::sigaltstack(&stack, nullptr);
}

}  // namespace

LastWords::LastWords() noexcept {
  if (instances++ > 0) return;
  give_thread_a_spare_stack();
  struct sigaction action{};
  action.sa_sigaction = &on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (std::size_t i = 0; i < fatal_signals.size(); ++i) {
    ::sigaction(fatal_signals[i], &action, &earlier_actions[i]);
  }
  if (__sanitizer_set_death_callback) __sanitizer_set_death_callback(&say);
}

LastWords::~LastWords() {
  if (--instances > 0) return;
  word_count = 0;
  restore_actions();
}

void LastWords::set(std::string_view text) noexcept {
  word_count = text.copy(words.data(), words.size());
}

}  // namespace seine::detail
