#include "io/epoll/epoll_backend.hpp"

#include "io/epoll/epoll_set.hpp"
#include "io/epoll/epoll_socket.hpp"
#include "io/posix/event_descriptor.hpp"
#include "seine/base/log.hpp"

namespace seine::io {
namespace {

class Waker final : public EpollEntry {
 public:
  explicit Waker(Descriptor event) noexcept : event_(std::move(event)) {}

  void wake() const noexcept { ::eventfd_write(event_.get(), 1); }

 private:
  [[nodiscard]] int descriptor() const noexcept override { return event_.get(); }

  // Edge-triggered, each write is an event, and the counter never has to be read.
  [[nodiscard]] std::uint32_t wanted_events() const noexcept override { return EPOLLIN | EPOLLET; }

  bool serve(Readiness /*ready*/) override { return false; }

  void report_broken(std::error_code error) override {
    log(LogLevel::error, Error(error).with_context("an event loop cannot be woken").message());
  }

  Descriptor event_;
};

class EpollBackend final : public Backend {
 public:
  explicit EpollBackend(Descriptor event) : open_(std::make_unique<Resources>(std::move(event))) {}

  /// Now, since a loop that cannot be woken must not start.
  Result<void> listen_for_wake_ups() {
    const std::error_code error = open_->set.add(open_->waker);
    return error ? system_failure("epoll_ctl", error.value()) : Result<void>();
  }

  [[nodiscard]] Transport transport() const noexcept override { return Transport::epoll; }
  void stop() noexcept override { open_.reset(); }
  Result<bool> wait(Duration timeout) override { return open_->set.wait(timeout); }
  bool dispatch() override { return open_->set.dispatch(); }
  void wake() noexcept override { open_->waker.wake(); }
  Result<void> rebuild() override { return open_->set.open(); }

  SocketPtr adopt(Descriptor socket, SocketEvents& events) override {
    auto* entry = new EpollSocket(open_->set, open_->receive_block, std::move(socket), events);
    open_->set.update(*entry);
    return SocketPtr(entry);
  }

  Result<WatcherPtr> watch(int descriptor, Readiness interest, WatchEvents& events) override {
    return open_->set.watch(descriptor, interest, events);
  }

 private:
  struct Resources {
    explicit Resources(Descriptor event) : waker(std::move(event)) {}

    Waker waker;
    EpollSet set;
    Buffer receive_block;
  };

  std::unique_ptr<Resources> open_;
};

}  // namespace

Result<std::unique_ptr<Backend>> make_epoll_backend() {
  Result<Descriptor> event = open_event_descriptor();
  if (!event) return failure(event.error());
  auto backend = std::make_unique<EpollBackend>(std::move(*event));
  Result<void> built = backend->rebuild();
  if (built) built = backend->listen_for_wake_ups();
  if (!built) return failure(built.error());
  return backend;
}

}  // namespace seine::io
