// How a connection is opened and read.

#include "channel/stream_channel.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "channel/linger.hpp"
#include "channel/open_socket.hpp"
#include "io/system.hpp"

namespace seine::detail {

StreamChannel::StreamChannel(EventLoop loop, std::shared_ptr<const ChannelOptions> options,
                             SocketSource source)
    : ChannelCore(std::move(loop), std::move(options)) {
  waits().source = std::move(source);
}

StreamChannel::StreamChannel(EventLoop event_loop,
                             std::shared_ptr<const ChannelOptions> child_options, Channel parent,
                             IncomingConnection connection)
    : ChannelCore(std::move(event_loop), std::move(child_options)), parent_(std::move(parent)) {
  socket_ = loop().backend().adopt(std::move(connection.socket), *this);
  set_read_limit(options());
  const Address listening = parent_->local_address();
  set_addresses(listening.is_wildcard() ? socket_->local_address() : listening,
                connection.remote_address);
  loop().counters().connection_opened();
  // The options were tried when the listener was bound, so only a dying socket refuses them.
  SocketOptions inherited = io::bound_socket_defaults;
  inherited.ipv6_only = options().socket.ipv6_only;
  const Result<void> configured =
      socket_->configure(options().socket, &inherited, listening.family());
  if (!configured) log_failure(configured.error());
}

Result<void> StreamChannel::open(const Address& address) {
  Result<io::SocketPtr> socket =
      open_socket(loop().backend(), waits().source, address, options().socket, *this);
  if (!socket) return failure(socket.error());
  socket_ = std::move(*socket);
  set_read_limit(options());
  return {};
}

void StreamChannel::set_read_limit(const ChannelOptions& options) {
  socket_->set_read_limit(
      static_cast<std::uint32_t>(std::min<std::size_t>(options.max_read_size, UINT32_MAX)));
}

void StreamChannel::bind(const Address& local, Completion& done) {
  const auto attempt = [&]() -> Result<void> {
    if (closing) return failure(Errc::closed_channel);
    if (socket_) return failure({Errc::illegal_state, "the channel is already bound"});
    if (Result<void> opened = open(local); !opened) return opened;
    Result<void> bound = socket_->bind(local);
    if (!bound) socket_.reset();
    return bound;
  };
  const Result<void> bound = attempt();
  complete(done, bound ? bound : failure(bound.error().with_context("bind " + local.to_string())));
}

void StreamChannel::connect(const Address& remote, Completion& done) {
  const auto refuse = [&](const Error& error) {
    complete(done, failure(error.with_context("connect " + remote.to_string())));
  };
  if (closing) return refuse(Errc::closed_channel);
  if (was_active()) return refuse(std::errc::already_connected);
  if (waits().connecting) return refuse(std::errc::connection_already_in_progress);

  Waits& state = waits();
  state.connecting = true;
  state.connecting_to = remote;
  state.connected = std::move(done);
  Result<void> started = socket_ ? Result<void>() : open(remote);
  if (started) started = socket_->connect(remote);
  if (!started) return fail_connect(started.error());

  if (const Duration timeout = options().connect_timeout; timeout > Duration::zero()) {
    state.deadline = EssentialTimer(event_loop(), [this, timeout] {
      fail_connect({Errc::connect_timeout,
                    "timed out: option connect_timeout is " + detail::describe(timeout)});
    });
    state.deadline.arm(timeout);
  }
}

/// The channel stays open without a socket, so that its bootstrap can try another address.
void StreamChannel::fail_connect(const Error& error) {
  Waits& state = waits();
  state.connecting = false;
  state.deadline.cancel();
  socket_.reset();
  Completion done = std::move(state.connected);
  complete(done, failure(error.with_context("connect " + state.connecting_to.to_string())));
}

void StreamChannel::on_connected(std::error_code error) {
  if (error) return fail_connect(error);
  Completion done = std::move(waits().connected);
  waits_.reset();
  set_addresses(socket_->local_address(), socket_->remote_address());
  loop().counters().connection_opened();
  done.finish();
  // Even if a listener has closed it, since `channel_inactive` is going to follow.
  pipeline().fire_channel_active();
  update_reading();
}

void StreamChannel::update_reading() {
  if (!socket_ || !was_active()) return;
  // While it drains, input is discarded: the peer may not read until it has written.
  socket_->set_reading(closing ? !input_ended_ : wants_input());
}

bool StreamChannel::on_received(Bytes data) {
  loop().counters().received(data.size());
  if (closing) return true;
  const bool more = deliver(std::move(data));
  if (held_bytes() > options().high_water_mark && options().auto_flush) flush_if_due();
  return more;
}

void StreamChannel::on_burst_end() {
  if (!closing) pipeline().fire_channel_read_complete();
}

void StreamChannel::on_input_end(std::error_code error) {
  end_input(error ? error_of("read", error) : Error(Errc::end_of_stream));
}

void StreamChannel::on_broken(std::error_code error) { abort_for_failure(error_of("poll", error)); }

Result<void> StreamChannel::apply_options(const ChannelOptions& changed) {
  if (!socket_) return {};
  if (changed.socket != options().socket) {
    const Address::Family family = socket_->local_address().family();
    // Tried on another socket first, since not all that went before a bad one could be undone.
    // A relay changes this one for each connection, also when no descriptor is left for a trial.
    SocketOptions others = changed.socket;
    others.reset_on_close = options().socket.reset_on_close;
    Result<void> applied;
    if (others != options().socket) applied = io::check_options(changed.socket, family);
    if (applied) applied = socket_->configure(changed.socket, &options().socket, family);
    if (!applied) return applied;
  }
  set_read_limit(changed);
  // `update_slow_peer` starts it anew.
  if (waits_ && changed.stall_timeout != options().stall_timeout) waits_->stall_check.cancel();
  return {};
}

void StreamChannel::close_transport(bool graceful) noexcept {
  if (was_active()) loop().counters().connection_closed();
  ByteQueue unsent = queue().discard();
  if (waits_) {
    waits_->deadline.cancel();
    waits_->stall_check.cancel();
  }
  if (!socket_) return;
  if (graceful && was_active() && !input_ended_) {
    return linger(event_loop(), std::move(socket_), options());
  }
  socket_.release()->close(std::move(unsent));
}

void StreamChannel::fail_pending(const Error& error) noexcept {
  const std::unique_ptr<Waits> state = std::move(waits_);
  if (state && state->connecting) {
    state->connected.finish(
        failure(error.with_context("connect " + state->connecting_to.to_string())));
  }
  fail_queue(error);
  if (!state) return;
  for (Completion& waiter : state->output_shut) waiter.finish(failure(error));
}

Error StreamChannel::error_of(const char* operation, const Error& cause) const {
  return cause.with_context(operation + (' ' + remote_address().to_string()));
}

StreamChannel::Waits& StreamChannel::waits() {
  if (!waits_) waits_ = std::make_unique<Waits>();
  return *waits_;
}

}  // namespace seine::detail
