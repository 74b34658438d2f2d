#pragma once

#include <array>
#include <cstdint>

#include "io/backend.hpp"
#include "io/iocp/afd.hpp"
#include "seine/base/detail/intrusive_list.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine::io {

class IocpEntry;

/// A request that an entry can have in the kernel, one at a time.
struct Operation : OVERLAPPED, detail::ListNode {
  enum class Kind : std::uint8_t { poll, accept, connect, receive, send };

  explicit Operation(IocpEntry& entry) noexcept : OVERLAPPED(), owner(entry) {}

  IocpEntry& owner;
  /// What it is cancelled through, while it is in the kernel.
  NativeHandle target = no_handle;
  AfdPoll poll;
  /// Why it did not start.
  int start_error = 0;
  Kind kind = Kind::poll;
  bool is_pending = false;
};

/// An object that makes requests of the IOCP back end.
class IocpEntry : public detail::ListNode {
 public:
  virtual ~IocpEntry() = default;

 private:
  friend class IocpBackend;

  /// Called before each wait that follows an `update` or a completion, to start and cancel
  /// requests.
  virtual void reconcile() noexcept = 0;
  /// Not called once it is retired.
  virtual void complete(Operation& operation) = 0;
  /// Called after `complete` has thrown `std::bad_alloc`.
  virtual void report_no_memory() = 0;

  std::uint8_t pending_ = 0;
  bool retired_ = false;
};

/// An I/O completion port for each loop.
///
/// - Completions name operations, not sockets. A closed entry keeps its memory until its last
///   completion, so a late one cannot reach a new owner.
/// - Reads are started and cancelled just before each wait, so that only net changes cost anything.
/// - Each request that starts completes through the port, even if it ends at once. One that fails
///   to start completes through a list of the back end's own.
class IocpBackend final : public Backend {
 public:
  IocpBackend(Descriptor port, Descriptor afd) noexcept
      : port_(std::move(port)), afd_(std::move(afd)) {}

  [[nodiscard]] Transport transport() const noexcept override { return Transport::iocp; }
  void stop() noexcept override;
  Result<bool> wait(Duration timeout) override;
  bool dispatch() override;
  void wake() noexcept override;
  SocketPtr adopt(Descriptor socket, SocketEvents& events) override;
  Result<WatcherPtr> watch(NativeHandle descriptor, Readiness interest,
                           WatchEvents& events) override;

  /// Has the handle's requests complete here, for the rest of its life and that of its duplicates.
  [[nodiscard]] bool attach(NativeHandle handle, bool is_listener) noexcept;

  /// Makes a request on `target`. `start` says whether it has succeeded, and if not, leaves
  /// `ERROR_IO_PENDING` or the cause as the last error.
  template <class Start>
  void submit(Operation& operation, Operation::Kind kind, NativeHandle target,
              Start start) noexcept {
    begin(operation, kind);
    if (start() || detail::last_error() == ERROR_IO_PENDING) {
      operation.target = target;
      if (kind == Operation::Kind::accept) accepts_.push_back(operation);
    } else {
      operation.start_error = detail::last_error();
      due_.push_back(operation);
    }
  }

  void submit_poll(Operation& operation, NativeHandle base, Readiness interest) noexcept;

  /// Has the next `dispatch` complete the operation, without the kernel.
  void complete_soon(Operation& operation, Operation::Kind kind, int error = 0) noexcept;

  /// Its completion still follows.
  static void cancel(Operation& operation) noexcept;

  void update(IocpEntry& entry) noexcept { changed_.push_back(entry); }

  /// Deletes the entry after its last completion. It has cancelled its operations.
  void retire(IocpEntry& entry) noexcept;

  Buffer& receive_block() noexcept { return receive_block_; }

 private:
  static void begin(Operation& operation, Operation::Kind kind) noexcept;
  void apply_changes() noexcept;
  void complete(Operation& operation);
  bool is_own_accept(const OVERLAPPED* overlapped);

  Descriptor port_;
  Descriptor afd_;
  Buffer receive_block_;
  detail::IntrusiveList<IocpEntry> changed_;
  detail::IntrusiveList<Operation> due_;
  /// Those in the kernel. Whoever has a listener's duplicate may cause completions here too.
  detail::IntrusiveList<Operation> accepts_;
  std::size_t entry_count_ = 0;
  ULONG completion_count_ = 0;
  std::array<OVERLAPPED_ENTRY, 256> completions_{};
};

}  // namespace seine::io
