#pragma once

#include <cstdint>
#include <utility>

namespace seine {

/// What the operating system calls a socket or a file by: a file descriptor, or on Windows a
/// `SOCKET`, or a file's `HANDLE` as a number.
#ifdef _WIN32
using NativeHandle = std::uintptr_t;
#else
using NativeHandle = int;
#endif

/// What the system's calls give when they fail to open something.
inline constexpr auto no_handle = static_cast<NativeHandle>(-1);

/// Owns a socket or a file, and closes it. An error of that close is not reported. Move-only; one
/// thread at a time.
class Descriptor {
 public:
  /// Owns nothing.
  Descriptor() noexcept = default;
  /// Takes over `handle`, which may be `no_handle`.
  explicit Descriptor(NativeHandle handle) noexcept : handle_(handle) {}
  Descriptor(Descriptor&& other) noexcept : handle_(other.release()) {}

  Descriptor& operator=(Descriptor&& other) noexcept {
    const Descriptor old(std::exchange(handle_, other.release()));
    return *this;
  }

  ~Descriptor();

  /// Whether it owns something.
  explicit operator bool() const noexcept { return handle_ != no_handle; }
  /// The handle, which it goes on owning, or `no_handle`.
  [[nodiscard]] NativeHandle get() const noexcept { return handle_; }

  /// Gives up ownership without closing.
  NativeHandle release() noexcept { return std::exchange(handle_, no_handle); }

 private:
  NativeHandle handle_ = no_handle;
};

/// The directions in which a descriptor is watched, or is ready.
struct Readiness {
  bool read = false;   ///< For input, or a connection to accept.
  bool write = false;  ///< For room to write.

  bool operator==(const Readiness&) const noexcept = default;
};

}  // namespace seine
