#pragma once

#include <string_view>
#include <vector>

#include <seine/base/time.hpp>

/// Defines what the library calls in place of `name`, and declares the original as `real_NAME`.
/// CMakeLists.txt reads the names from the lines that start with it.
#define SEINE_WRAP(name, type, parameters)              \
  type real_##name parameters __asm__("__real_" #name); \
  type wrap_##name parameters __asm__("__wrap_" #name); \
  type wrap_##name parameters

namespace seine::test {

/// What `operator new` and the buffer pool are called in a `Call` and a `Fault`.
constexpr std::string_view allocation = "allocation";

/// One call that could have failed. The site is where it returns to, or null for a request in a
/// ring.
struct Call {
  std::string_view name;
  const void* site = nullptr;

  bool operator==(const Call&) const = default;
};

/// How many calls of that name fail, from the first that does. A `lasting` fault goes on for some
/// seconds of the loop's clock.
enum class Span { once, thrice, lasting };

struct Fault {
  /// A null site matches any.
  Call call;
  /// How many matching calls go through first.
  unsigned skipped = 0;
  int error = 0;
  Span span = Span::once;
  /// No byte and no connection may be lost to it.
  bool is_harmless = false;
  /// What an error may say, in place of the text of `error`.
  std::vector<std::string_view> told_as = {};
};

/// Nothing that this thread does is recorded or failed while it lives.
class Spared {
 public:
  Spared() noexcept;
  Spared(const Spared&) = delete;
  Spared& operator=(const Spared&) = delete;
  ~Spared();
};

/// The state that the wrappers share. Any thread.
namespace injector {

/// From now on, injects `fault` and adds the calls to `recording`. Either may be null.
void arm(const Fault* fault, std::vector<Call>* recording);
void disarm();

/// For a wrapper: the error to fail with, or zero.
int error_for(Call call);

[[nodiscard]] bool has_fired();

/// Whether a fault was met again and again while the clock stood still. That has ended it.
[[nodiscard]] bool has_seen_spin();

/// Counts the calls but for the waits, and every fault.
[[nodiscard]] unsigned activity();

/// The steady clock moves only through this and through sleeps, which take no time. So no test
/// waits for a back-off, and none depends on the machine's speed.
void pass_time(Duration span);

/// Allocations and mappings that have not been freed.
void count_memory(int change) noexcept;
[[nodiscard]] long live_memory() noexcept;

/// The size of the submission queue of the rings that are made from now on.
inline unsigned ring_entries = 32;

}  // namespace injector
}  // namespace seine::test
