#include "channel/linger.hpp"

#include <algorithm>

#include "base/report.hpp"
#include "loop/loop_core.hpp"

namespace seine::detail {
namespace {

/// A loop that is shutting down waits only for the acknowledgement, which raises no event.
constexpr Duration shutdown_check_interval = std::chrono::milliseconds(2);

Duration longest_wait(const io::Socket& socket, const ChannelOptions& options) {
  if (options.close_timeout > Duration::zero()) return options.close_timeout;
  // Or a peer that has everything could keep the socket for ever by staying silent.
  return socket.unacknowledged() ? Duration::max() : ChannelOptions{}.close_timeout;
}

/// Owns itself.
class Lingering final : public LoopMember, private io::SocketEvents {
 public:
  Lingering(const EventLoop& loop, io::SocketPtr socket, const ChannelOptions& options)
      : loop_(*core_of(loop)),
        socket_(std::move(socket)),
        timer_(loop, [this] { check(); }),
        interval_(options.linger_timeout),
        interval_end_(deadline_after(loop.now(), interval_)),
        deadline_(deadline_after(loop.now(), longest_wait(*socket_, options))),
        bytes_left_(options.max_linger_bytes) {
    socket_->set_events(*this);
    socket_->set_read_limit(UINT32_MAX);
    socket_->set_reading(true);
    loop_.background().push_back(*this);
    arm();
  }

 private:
  void arm() {
    const Duration interval = loop_.is_shutting_down() ? shutdown_check_interval : interval_;
    timer_.arm_at(std::min(deadline_, deadline_after(loop_.now(), interval)));
  }

  void check() {
    // Where the kernel does not tell, only the peer's end shows that it has everything. A
    // shutdown waits one interval for that.
    const std::optional<std::size_t> unacknowledged = socket_->unacknowledged();
    const bool is_done = unacknowledged ? *unacknowledged == 0
                                        : loop_.is_shutting_down() && loop_.now() >= interval_end_;
    if (is_done || loop_.now() >= deadline_) return finish();
    arm();
  }

  void finish() noexcept { delete this; }

  bool on_received(Bytes data) override {
    if (data.size() > bytes_left_) {
      finish();
      return false;
    }
    bytes_left_ -= data.size();
    return true;
  }

  void on_input_end(std::error_code /*error*/) override { finish(); }
  void on_broken(std::error_code /*error*/) override { finish(); }
  void loop_closing() noexcept override { arm(); }
  void loop_aborting() noexcept override { finish(); }

  LoopCore& loop_;
  io::SocketPtr socket_;
  EssentialTimer timer_;
  Duration interval_;
  TimePoint interval_end_;
  TimePoint deadline_;
  std::size_t bytes_left_;
};

}  // namespace

void linger(const EventLoop& loop, io::SocketPtr socket, const ChannelOptions& options) {
  if (options.linger_timeout == Duration::zero() || options.socket.reset_on_close) return;
  // This fails if the connection is gone, and then there is nothing to wait for.
  if (socket->shutdown_output()) return;
  try {
    new Lingering(loop, std::move(socket), options);
  } catch (const std::bad_alloc&) {
    log_limited(LogLevel::warning, "out of memory, so a connection closes without lingering");
  }
}

}  // namespace seine::detail
