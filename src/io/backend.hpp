#pragma once

#include <cstddef>
#include <memory>

#include "io/socket.hpp"
#include "seine/base/time.hpp"
#include "seine/base/transport.hpp"

namespace seine::io {

/// What a watched descriptor reports, under the same rules as `SocketEvents`.
class WatchEvents {
 public:
  virtual void on_ready(Readiness ready) = 0;
  virtual void on_broken(std::error_code error) = 0;

 protected:
  ~WatchEvents() = default;
};

/// A level-triggered watch on a descriptor that someone else owns.
class Watcher {
 public:
  /// Hands the watcher back to the back end.
  virtual void close() noexcept = 0;

 protected:
  virtual ~Watcher() = default;
};

struct CloseWatcher {
  void operator()(Watcher* watcher) const noexcept { watcher->close(); }
};

using WatcherPtr = std::unique_ptr<Watcher, CloseWatcher>;

/// One loop's link to the kernel. It is made on any thread. From `start` to `stop` it belongs to
/// the loop's thread, but for `wake`; `now` and `transport` work on any thread at any time.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual Transport transport() const noexcept = 0;
  [[nodiscard]] virtual TimePoint now() const noexcept { return std::chrono::steady_clock::now(); }

  virtual Result<void> start() { return {}; }

  /// Gives everything back to the kernel. Every socket and watcher is closed by then.
  virtual void stop() noexcept = 0;

  /// Waits at most `timeout` and says whether there is anything to dispatch. It makes no upcall.
  /// A signal gives `std::errc::interrupted`.
  virtual Result<bool> wait(Duration timeout) = 0;

  /// Serves what `wait` found, and says whether that was more than a wake-up.
  virtual bool dispatch() = 0;

  /// Has the kernel act now on what would go with the next `wait`. It makes no upcall.
  virtual void submit_now() {}

  /// Ends the current or the next `wait`.
  virtual void wake() noexcept = 0;

  /// Replaces a readiness poller with a new one that has the same registrations.
  virtual Result<void> rebuild() { return {}; }

  /// The memory that the kernel holds to receive into.
  [[nodiscard]] virtual std::size_t ring_bytes() const noexcept { return 0; }

  /// A new socket.
  virtual Result<SocketPtr> open(Address::Family family, SocketType type, SocketEvents& events);

  /// Takes over a socket that is non-blocking.
  virtual SocketPtr adopt(Descriptor socket, SocketEvents& events) = 0;

  virtual Result<WatcherPtr> watch(NativeHandle descriptor, Readiness interest,
                                   WatchEvents& events) = 0;
};

/// The provider: makes the back end that `transport` asks for, or the best one that works.
Result<std::unique_ptr<Backend>> make_backend(Transport transport);

}  // namespace seine::io
