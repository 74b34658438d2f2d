#include "channel/local_connection.hpp"

#include <array>
#include <mutex>
#include <optional>

#include "loop/loop_core.hpp"
#include "seine/base/detail/activity.hpp"
#include "seine/buffer/detail/pooled_queue.hpp"
#include "seine/channel/pipeline.hpp"

namespace seine::detail {
namespace {

/// How much may wait in each direction, as in a socket's buffers. One message always fits.
constexpr std::size_t window = std::size_t{256} << 10;
constexpr std::size_t message_overhead = 96;

class LocalEnd;

/// What the two loops share. Each side is what one end reads from.
struct Wire {
  struct Side {
    PooledQueue<Message> inbox;
    std::size_t inbox_size = 0;
    /// Comes after the inbox.
    std::optional<Result<void>> end;
    bool writer_waits = false;
    bool closed = false;

    /// Set when the end first reads or sends, on its loop.
    std::weak_ptr<LocalEnd> owner;
    std::shared_ptr<LoopCore> loop;
    bool wake_posted = false;
  };

  std::mutex mutex;
  std::array<Side, 2> sides;
};

class LocalEnd final : public ChannelDriver, public std::enable_shared_from_this<LocalEnd> {
 public:
  LocalEnd(std::shared_ptr<Wire> wire, std::size_t index) noexcept
      : wire_(std::move(wire)), own_(wire_->sides[index]), peer_(wire_->sides[1 - index]) {}

  ~LocalEnd() override {
    if (!closed_) hang_up(failure(Errc::aborted));
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  bool send(Message& message, Completion& /*done*/) override {
    Lock lock = enter();
    if (peer_.closed) {
      // A peer that closed in good order discards for a while, as a lingering socket does, so that
      // its last requests can still be served.
      const bool lingers =
          own_.end && own_.end->has_value() && peer_.inbox_size < window && !outlives_its_input();
      peer_.inbox_size += message.payload_size() + message_overhead;
      lock.unlock();
      if (!lingers) abort(error_of("write", std::errc::broken_pipe));
      return lingers;
    }
    peer_.writer_waits = peer_.inbox_size >= window;
    if (peer_.writer_waits) return false;
    peer_.inbox_size += message.payload_size() + message_overhead;
    peer_.inbox.push_back(std::move(message));
    return true;
  }

  /// Whether all input has been handled, and only a failed write would close the channel.
  [[nodiscard]] bool outlives_its_input() const {
    return saw_end_ && !channel().pipeline().is_reading_paused() &&
           channel().options().allow_half_closure;
  }

  void flush() override { wake(peer_, enter()); }

  void set_reading(bool on) override {
    if (on) read();
  }

  void shutdown_output() override {
    Lock lock = enter();
    peer_.end.emplace();
    wake(peer_, std::move(lock));
  }

  void close(const Result<void>& outcome) override { hang_up(outcome); }

  void hang_up(const Result<void>& outcome) {
    closed_ = true;
    taken_.clear();
    Lock lock(wire_->mutex);
    // Messages are destroyed outside the lock, since one may hold anything.
    const PooledQueue<Message> unread(std::move(own_.inbox));
    own_.inbox_size = 0;
    own_.closed = true;
    own_.loop.reset();
    if (!peer_.end) peer_.end = outcome;
    wake(peer_, std::move(lock));
  }

  /// Takes one window a turn, so that a fast writer cannot keep this loop to itself.
  void read() {
    if (!is_reading()) return;
    Lock lock = enter();
    const bool refills = taken_.empty();
    if (refills) {
      taken_.swap(own_.inbox);
      own_.inbox_size = 0;
    }
    const bool has_more = !own_.inbox.empty();
    const bool has_ended = !has_more && own_.end.has_value();
    const bool ended_cleanly = has_ended && own_.end->has_value();
    if (refills && std::exchange(own_.writer_waits, false)) {
      wake(peer_, std::move(lock));
    } else if (has_more) {
      wake(own_, std::move(lock));
    } else {
      lock.unlock();
    }

    while (!taken_.empty() && is_reading()) {
      // Each is a read to the watchdog, though one task passes on many.
      this_activity.count_step();
      receive(taken_.pop_front());
    }
    if (!has_ended || !taken_.empty()) return;
    saw_end_ = true;
    end_input(ended_cleanly ? Result<void>()
                            : failure(error_of("read", std::errc::connection_reset)));
  }

  Lock enter() {
    Lock lock(wire_->mutex);
    if (!own_.loop) {
      own_.loop = core_of(channel().loop());
      own_.owner = weak_from_this();
    }
    return lock;
  }

  /// Has the end that reads `side` look at both directions again.
  static void wake(Wire::Side& side, Lock lock) {
    if (!side.loop || std::exchange(side.wake_posted, true)) return;
    const std::shared_ptr<LoopCore> loop = side.loop;
    Runnable task = [owner = side.owner] {
      if (const std::shared_ptr<LocalEnd> self = owner.lock()) self->awake();
    };
    lock.unlock();
    loop->post(std::move(task));
  }

  void awake() {
    if (closed_) return;
    {
      const std::scoped_lock lock(wire_->mutex);
      own_.wake_posted = false;
    }
    read();
    resume_sending();
  }

  [[nodiscard]] Error error_of(const char* operation, std::errc code) const {
    return Error(code).with_context(operation + (' ' + channel().remote_address().to_string()));
  }

  const std::shared_ptr<Wire> wire_;
  Wire::Side& own_;
  Wire::Side& peer_;
  /// Out of the inbox, and not yet passed on.
  PooledQueue<Message> taken_;
  bool saw_end_ = false;
  bool closed_ = false;
};

}  // namespace

std::pair<std::shared_ptr<ChannelDriver>, std::shared_ptr<ChannelDriver>> make_local_connection() {
  const auto wire = std::make_shared<Wire>();
  return {std::make_shared<LocalEnd>(wire, 0), std::make_shared<LocalEnd>(wire, 1)};
}

}  // namespace seine::detail
