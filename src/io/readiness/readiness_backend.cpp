#include "io/readiness/readiness_backend.hpp"

#include "io/native/notifier.hpp"
#include "io/readiness/readiness_socket.hpp"
#include "seine/base/log.hpp"

namespace seine::io {
namespace {

class Waker final : public ReadinessEntry {
 public:
  /// Where each raise can be an event of its own, the notifier never has to be cleared.
  Waker(Notifier notifier, bool by_edges) noexcept
      : ReadinessEntry(by_edges), notifier_(std::move(notifier)) {}

  void wake() const noexcept { notifier_.raise(); }

 private:
  [[nodiscard]] int descriptor() const noexcept override { return notifier_.descriptor(); }
  [[nodiscard]] Readiness wanted() const noexcept override { return {.read = true}; }

  bool serve(Readiness /*ready*/, int /*error*/) override {
    if (!wants_edges()) notifier_.clear();
    return false;
  }

  void report_broken(std::error_code error) override {
    log(LogLevel::error, Error(error).with_context("an event loop cannot be woken").message());
  }

  Notifier notifier_;
};

class ReadinessBackend final : public Backend {
 public:
  ReadinessBackend(Transport transport, std::unique_ptr<ReadinessSet> set, Notifier notifier)
      : transport_(transport),
        waker_(std::make_unique<Waker>(std::move(notifier), set->reports_edges())),
        set_(std::move(set)) {}

  /// Now, since a loop that cannot be woken must not start.
  Result<void> listen_for_wake_ups() {
    const std::error_code error = set_->add(*waker_);
    return error ? failure(Error(error).with_context("poll for wake-ups")) : Result<void>();
  }

  [[nodiscard]] Transport transport() const noexcept override { return transport_; }

  void stop() noexcept override {
    set_.reset();
    waker_.reset();
  }

  Result<bool> wait(Duration timeout) override { return set_->wait(timeout); }
  bool dispatch() override { return set_->dispatch(); }
  void wake() noexcept override { waker_->wake(); }
  Result<void> rebuild() override { return set_->open(); }

  SocketPtr adopt(Descriptor socket, SocketEvents& events) override {
    auto* entry = new ReadinessSocket(*set_, std::move(socket), events);
    set_->update(*entry);
    return SocketPtr(entry);
  }

  Result<WatcherPtr> watch(int descriptor, Readiness interest, WatchEvents& events) override {
    return set_->watch(descriptor, interest, events);
  }

 private:
  const Transport transport_;
  std::unique_ptr<Waker> waker_;
  std::unique_ptr<ReadinessSet> set_;
};

}  // namespace

Result<std::unique_ptr<Backend>> make_readiness_backend(Transport transport,
                                                        std::unique_ptr<ReadinessSet> set) {
  Result<Notifier> notifier = Notifier::open();
  if (!notifier) return failure(notifier.error());
  auto backend =
      std::make_unique<ReadinessBackend>(transport, std::move(set), std::move(*notifier));
  Result<void> built = backend->rebuild();
  if (built) built = backend->listen_for_wake_ups();
  if (!built) return failure(built.error());
  return backend;
}

}  // namespace seine::io
