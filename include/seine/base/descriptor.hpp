#pragma once

#include <utility>

namespace seine {

/// Owns a file descriptor and closes it. Move-only; one thread at a time.
class Descriptor {
 public:
  Descriptor() noexcept = default;
  explicit Descriptor(int handle) noexcept : handle_(handle) {}
  Descriptor(Descriptor&& other) noexcept : handle_(other.release()) {}

  Descriptor& operator=(Descriptor&& other) noexcept {
    const Descriptor old(std::exchange(handle_, other.release()));
    return *this;
  }

  ~Descriptor();

  explicit operator bool() const noexcept { return handle_ >= 0; }
  [[nodiscard]] int get() const noexcept { return handle_; }

  /// Gives up ownership without closing.
  int release() noexcept { return std::exchange(handle_, -1); }

 private:
  int handle_ = -1;
};

/// The directions in which a descriptor is watched, or is ready.
struct Readiness {
  bool read = false;
  bool write = false;

  bool operator==(const Readiness&) const noexcept = default;
};

}  // namespace seine
