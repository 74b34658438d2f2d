// How a connection is accepted, read and closed.

#include "channel/stream_channel.hpp"

#include <algorithm>

#include "channel/linger.hpp"

namespace seine::detail {

StreamChannel::StreamChannel(EventLoop event_loop,
                             std::shared_ptr<const ChannelOptions> child_options,
                             ChannelCore& parent, IncomingConnection& connection)
    : ChannelCore(std::move(event_loop), std::move(child_options)), parent_(&parent) {
  parent.retain();
  socket_ = loop().backend().adopt(std::move(connection.socket), *this);
  accepted_ = true;
  const Address listening = parent_->local_address();
  const Address local = listening.is_wildcard() ? socket_->local_address() : listening;
  set_addresses(local == Address() ? listening : local, connection.remote_address);
  set_read_limits(options());
  loop().counters().connection_opened();
  // The options were tried when the listener was bound, so only a dying socket refuses them.
  SocketOptions inherited = io::bound_socket_defaults;
  inherited.ipv6_only = options().socket.ipv6_only;
  inherited.no_delay = connection.no_delay.value_or(!options().socket.no_delay);
  if (inherited == options().socket) return;
  const Result<void> configured =
      socket_->configure(options().socket, &inherited, listening.family());
  if (!configured) log_failure(configured.error());
}

void StreamChannel::set_read_limits(const ChannelOptions& options) {
  socket_->set_read_limit(
      static_cast<std::uint32_t>(std::min<std::size_t>(options.max_read_size, UINT32_MAX)));
  if (is_unix()) {
    socket_->set_descriptor_limit(static_cast<std::uint8_t>(options.max_received_descriptors));
  }
}

Result<PeerCredentials> StreamChannel::peer_credentials() const {
  return socket_ && is_unix() ? socket_->peer_credentials() : ChannelCore::peer_credentials();
}

void StreamChannel::update_reading() {
  if (!socket_ || !was_active()) return;
  // While it drains, input is discarded: the peer may not read until it has written.
  socket_->set_reading(closing ? !transport_ended_ : wants_input());
}

bool StreamChannel::on_received(Bytes data) {
  loop().counters().received(data.size());
  if (closing) return true;
  const bool more = deliver(std::move(data));
  if (held_bytes() > options().high_water_mark && options().auto_flush) flush_if_due();
  loop().tear_down_closed();
  return more;
}

bool StreamChannel::on_received_with(std::vector<Descriptor>&& descriptors, Bytes data) {
  // They are one read with the bytes.
  if (!closing) pipeline().fire_channel_read(Descriptors{std::move(descriptors)});
  return on_received(std::move(data));
}

void StreamChannel::on_burst_end() {
  if (!closing) pipeline().fire_channel_read_complete();
}

void StreamChannel::on_input_end(std::error_code error) {
  if (!error && extras_ && extras_->send_error == std::errc::connection_reset) {
    error = extras_->send_error;
  }
  if (error == std::errc::message_size) {
    return end_input(error_of(
        "read", {error,
                 "the peer sent more descriptors than this process may open, or than option "
                 "max_received_descriptors, which is " +
                     std::to_string(options().max_received_descriptors)}));
  }
  end_input(error ? error_of("read", error) : Error(Errc::end_of_stream));
}

void StreamChannel::on_broken(std::error_code error) { abort_for_failure(error_of("poll", error)); }

void StreamChannel::close_transport(bool graceful) noexcept {
  if (was_active()) loop().counters().connection_closed();
  if (extras_) extras_->send_again.cancel();
  ByteQueue unsent = queue().discard();
  if (!socket_) return;
  if (graceful && was_active() && !transport_ended_) {
    return linger(event_loop(), std::move(socket_), options());
  }
  socket_.release()->close(std::move(unsent));
}

void StreamChannel::fail_pending(const Error& error) noexcept {
  fail_attempts(error);
  fail_queue(error);
  if (extras_) {
    for (Completion& waiter : std::exchange(extras_->output_shut, {}))
      waiter.finish(failure(error));
  }
}

StreamChannel::Extras& StreamChannel::extras() {
  if (!extras_) extras_ = std::make_unique<Extras>();
  return *extras_;
}

}  // namespace seine::detail
