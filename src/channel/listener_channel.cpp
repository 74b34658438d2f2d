#include "channel/listener_channel.hpp"

#include "channel/open_socket.hpp"
#include "io/system.hpp"

namespace seine::detail {
namespace {

/// The acceptor rests for longer. This keeps the loop from spinning if it never gets the error.
constexpr Duration least_back_off = std::chrono::milliseconds(100);

SocketOptions for_listener(SocketOptions options) {
  options.reuse_address = options.reuse_address.value_or(true);
  // Children would inherit these, and take them to be off unless their own options say otherwise.
  options.no_delay = options.keep_alive = options.reset_on_close = false;
  return options;
}

}  // namespace

ListenerChannel::ListenerChannel(EventLoop loop, std::shared_ptr<const ChannelOptions> options,
                                 SocketSource source, std::shared_ptr<LoopSet> child_loops,
                                 const SocketOptions& child_socket)
    : ChannelCore(std::move(loop), std::move(options)),
      source_(std::move(source)),
      child_loops_(std::move(child_loops)),
      child_socket_(child_socket),
      back_off_(event_loop(), [this] { update_reading(); }) {}

void ListenerChannel::bind(const Address& local, Completion& done) {
  if (const Result<void> listening = listen(local); !listening) {
    return complete(done, failure(listening.error().with_context("bind " + local.to_string())));
  }
  set_addresses(socket_->local_address(), {});
  loop().post([self = Channel(*this)] { self.core().pipeline().fire_channel_active(); });
  update_reading();
  done.finish();
}

Result<void> ListenerChannel::listen(const Address& local) {
  if (closing) return failure(Errc::closed_channel);
  if (socket_) return failure({Errc::illegal_state, "the channel is already bound"});
  Result<io::SocketPtr> opened =
      open_socket(loop().backend(), source_, local, for_listener(options().socket), *this);
  if (!opened) return failure(opened.error());
  io::Socket& socket = **opened;

  Result<void> outcome = io::check_options(child_socket_, socket.local_address().family());
  if (!outcome) return failure(outcome.error().with_context("child"));
  if (local != Address()) {
    outcome = socket.bind(local);
  } else if (socket.local_address().port() == 0) {
    outcome = failure({Errc::invalid_argument, "the adopted socket is not bound"});
  }
  if (outcome) outcome = socket.listen(options().socket.backlog);
  if (outcome) socket_ = std::move(*opened);
  return outcome;
}

void ListenerChannel::write(MessageRef /*message*/, Completion& done) {
  complete(done, failure({Errc::unsupported_message, "a listener cannot be written to"}));
}

void ListenerChannel::drain(Duration timeout, Completion done) {
  // Each loop gets its task after the last connection that was handed to it.
  pipeline().abort();
  for (const EventLoop& child_loop : child_loops_->loops()) {
    LoopCore* core = child_loop.core().get();
    Runnable drain_children = [core, self = Channel(*this), timeout,
                               part = done.split()]() mutable {
      if (core->in_loop()) {
        core->channels().for_each([&](LoopMember& member) {
          auto* child = dynamic_cast<ChannelCore*>(&member);
          if (child && child->parent() == &self.core()) child->drain(timeout, part.split());
        });
      }
      part.finish();
    };
    // NOLINTNEXTLINE(bugprone-use-after-move): a failed post leaves it alone
    if (!core->post(std::move(drain_children))) drain_children();
  }
  done.finish();
}

void ListenerChannel::update_reading() {
  if (socket_) socket_->set_reading(wants_input() && !back_off_.is_armed());
}

void ListenerChannel::close_transport(bool /*graceful*/) noexcept {
  back_off_.cancel();
  socket_.reset();
  source_ = {};
}

Result<void> ListenerChannel::apply_options(const ChannelOptions& changed) {
  if (!socket_) return {};
  const SocketOptions current = for_listener(options().socket);
  const SocketOptions wanted = for_listener(changed.socket);
  if (wanted == current) return {};
  // Tried on another socket first, since not all that went before a bad one could be undone.
  Result<void> applied = io::check_options(wanted, local_address().family());
  if (applied) applied = socket_->configure(wanted, &current, local_address().family());
  if (!applied || changed.socket.backlog == current.backlog) return applied;
  return socket_->listen(changed.socket.backlog);
}

bool ListenerChannel::on_accepted(Descriptor socket, const Address& peer) {
  return deliver(IncomingConnection{.socket = std::move(socket), .remote_address = peer});
}

void ListenerChannel::on_burst_end() { pipeline().fire_channel_read_complete(); }

void ListenerChannel::on_input_end(std::error_code error) {
  back_off_.arm(least_back_off);
  update_reading();
  pipeline().fire_channel_read_complete();
  pipeline().fire_exception_caught(
      Error(error).with_context("accept on " + local_address().to_string()));
}

void ListenerChannel::on_broken(std::error_code error) {
  const Error cause = Error(error).with_context("poll " + local_address().to_string());
  log_failure(cause);
  abort(cause);
}

}  // namespace seine::detail
