#include "server_connection.hpp"

#include <algorithm>

#include "pool_memory.hpp"
#include "server_stream.hpp"

namespace seine::http2 {
namespace detail {
namespace {

/// How long a drain waits for the client to show that it has stopped opening streams.
constexpr Duration notice_time = std::chrono::seconds(1);

}  // namespace

ServerConnection::ServerConnection(Initializer initializer, const ServerOptions& options)
    : Connection(Settings(options)), setup_{.initializer = std::move(initializer)} {
  if (!setup_.initializer) {
    Error(Errc::invalid_argument, "http2::ServerHandler: the initializer is empty").raise();
  }
}

WireStream& ServerConnection::make_stream() {
  return adopt(std::allocate_shared<ServerStream>(PoolAllocator<ServerStream>(), *this));
}

bool ServerConnection::admit(const ServerStream& stream) {
  const auto is_full = [this] { return working_ + unfinished_.size() >= settings().max_streams; };
  if (is_full()) std::erase_if(unfinished_, [](const auto& old) { return !old->is_at_work(); });
  if (is_full() || stream.id > last_admitted_ || is_closing() || ctx().loop().is_shutting_down()) {
    return false;
  }
  ++working_;
  return true;
}

bool ServerConnection::open_channel(ServerStream& stream) {
  return open_child(ctx().channel(), streams()[stream.place], setup_).has_value();
}

void ServerConnection::on_released(const std::shared_ptr<Stream>& stream) {
  const auto& released = static_cast<const ServerStream&>(*stream);
  if (!released.was_admitted()) return;
  --working_;
  if (state() == State::running && released.is_at_work()) {
    unfinished_.push_back(std::static_pointer_cast<ServerStream>(stream));
  }
}

void ServerConnection::drain(const Draining& event) {
  if (state() != State::running) return ctx().close();
  drain_deadline_ = std::min(drain_deadline_, event.deadline);
  if (is_draining_) return;
  notice_due_ =
      std::min(notice_due_, end_of_wait(event, ctx().loop().now(), settings().http.drain_delay));
  await_lull();
}

/// Gives notice when that is due, or after a whole `drain_grace` without a stream.
void ServerConnection::await_lull() {
  const TimePoint now = ctx().loop().now();
  const Duration grace = settings().http.drain_grace;
  if (now >= notice_due_ || grace <= Duration::zero()) return give_notice();
  notice_timer_ = ctx().timer([this, was_unused = streams().empty(), count = streams_so_far()] {
    if (state() != State::running || ctx().is_closing()) return;
    was_unused&& count == streams_so_far() ? give_notice() : await_lull();
  });
  notice_timer_.arm_at(std::min(notice_due_, deadline_after(now, grace)));
}

void ServerConnection::give_notice() {
  is_draining_ = true;
  // Requests that are on their way are still served, so that no client has to send one again.
  session().send_shutdown_notice();
  notice_timer_ = ctx().timer([this] { refuse_new_streams(); });
  notice_timer_.arm(notice_time);
  for (const std::shared_ptr<Stream>& stream : std::vector(streams())) {
    static_cast<ServerStream&>(*stream).tell_of_drain(drain_deadline_);
  }
  advance();
}

void ServerConnection::on_event(Message& what) {
  if (what.is<ShutdownNoticed>() && is_draining_) refuse_new_streams();
}

void ServerConnection::refuse_new_streams() {
  notice_timer_.cancel();
  last_admitted_ = session().send_goaway();
  begin_ending();
  advance();
}

}  // namespace detail

ServerHandler::ServerHandler(Initializer initializer, const ServerOptions& options)
    : ConnectionHandler(
          std::make_unique<detail::ServerConnection>(std::move(initializer), options)) {}

}  // namespace seine::http2
