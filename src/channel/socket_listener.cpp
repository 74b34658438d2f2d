#include "channel/socket_listener.hpp"

#include "channel/open_socket.hpp"
#include "io/system.hpp"

namespace seine::detail {
namespace {

/// The acceptor rests for longer. This keeps the loop from spinning if it never gets the error.
constexpr Duration least_back_off = std::chrono::milliseconds(100);

}  // namespace

SocketListener::SocketListener(EventLoop loop, std::shared_ptr<const ChannelOptions> options,
                               SocketSource source, std::shared_ptr<LoopSet> child_loops,
                               const SocketOptions& child_socket)
    : Listener(std::move(loop), std::move(options), std::move(child_loops)),
      source_(std::move(source)),
      child_socket_(child_socket),
      back_off_(event_loop(), [this] { update_reading(); }) {}

SocketOptions SocketListener::for_listener(SocketOptions options) const {
  options.reuse_address = options.reuse_address.value_or(true);
  // Children would inherit these, and take them to be off unless their own options say otherwise.
  options.keep_alive = options.reset_on_close = false;
  // Nearly every child wants this one, and inheriting it saves each a system call.
  options.no_delay = child_socket_.no_delay;
  return options;
}

Result<Address> SocketListener::listen(const Address& local) {
  Result<io::SocketPtr> opened = open_socket(loop().backend(), SocketSource(source_), local,
                                             for_listener(options().socket), *this);
  if (!opened) return failure(opened.error());
  // A factory or a hook may have closed the channel.
  if (closing) return failure(Errc::closed_channel);
  io::Socket& socket = **opened;

  Result<void> outcome = socket.try_options(child_socket_);
  if (!outcome) return failure(outcome.error().with_context("child"));
  outcome = bind_socket(socket, local);
  if (outcome) outcome = socket.listen(options().socket.backlog);
  Result<Address> bound = outcome ? local_address_of(socket) : failure(outcome.error());
  if (bound) {
    socket_ = std::move(*opened);
    // What a factory gives may have connections waiting, and a hook may have set anything.
    if (socket_->passes_no_delay_on() && !source_.factory && !source_.hook) {
      inherited_no_delay_ = child_socket_.no_delay;
    }
  } else {
    file_.reset();
  }
  return bound;
}

Result<void> SocketListener::bind_socket(io::Socket& socket, const Address& local) {
  if (local == Address()) {
    const Result<Address> bound = local_address_of(socket);
    if (!bound) return failure(bound.error());
    if (bound->port() != 0 || !bound->name().empty()) return {};
    return failure({Errc::invalid_argument, "the socket is not bound"});
  }
  if (!io::SocketFile::is_made_by(local)) return socket.bind(local);
  if (options().socket.reuse_address.value_or(true)) io::SocketFile::remove_if_stale(local);
  Result<void> bound = socket.bind(local);
  if (bound) file_.emplace(local);
  return bound;
}

Result<Descriptor> SocketListener::duplicate_socket() {
  if (!socket_) return failure({Errc::illegal_state, "the listener is not bound yet"});
  Result<Descriptor> copy = io::duplicate(socket_->descriptor());
  if (!copy) return copy;
  socket_->prepare_to_share();
  inherited_no_delay_.reset();
  if (file_) file_->leave_in_place();
  return copy;
}

void SocketListener::update_reading() {
  if (socket_) socket_->set_reading(wants_input() && !back_off_.is_armed());
}

void SocketListener::close_transport(bool /*graceful*/) noexcept {
  back_off_.cancel();
  // First, so that no other process can take the file for stale and have its own removed.
  file_.reset();
  socket_.reset();
  source_ = {};
}

Result<void> SocketListener::apply_options(const ChannelOptions& changed) {
  if (!socket_) return {};
  const SocketOptions current = for_listener(options().socket);
  const SocketOptions wanted = for_listener(changed.socket);
  Result<void> applied = change_options(*socket_, current, wanted);
  if (!applied || changed.socket.backlog == current.backlog) return applied;
  return socket_->listen(changed.socket.backlog);
}

bool SocketListener::on_accepted(Descriptor socket, const Address& peer) {
  return deliver(IncomingConnection{
      .socket = std::move(socket), .remote_address = peer, .no_delay = inherited_no_delay_});
}

void SocketListener::on_burst_end() { pipeline().fire_channel_read_complete(); }

void SocketListener::on_input_end(std::error_code error) { back_off(error_of("accept on", error)); }

/// Resting takes the socket out of the poller, and resuming puts it in anew.
void SocketListener::on_broken(std::error_code error) { back_off(error_of("poll", error)); }

void SocketListener::back_off(const Error& error) {
  survive([this] { back_off_.arm(least_back_off); });
  update_reading();
  pipeline().fire_channel_read_complete();
  pipeline().fire_exception_caught(error);
}

}  // namespace seine::detail
