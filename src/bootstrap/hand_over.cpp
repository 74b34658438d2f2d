// Handing a listener to a new process, over a Unix socket that is called the door here.
//
// 1. The successor connects to the door. Each side checks the other's user.
// 2. The predecessor sends the listener's socket and the door's own, with a line that has the port.
// 3. The successor accepts on both, and says so.
// 4. The predecessor closes both.
//
// So the path is never without an owner, and a successor that fails before step 3 changes nothing.
// The door admits one successor at a time. The next waits in its backlog, for whoever has it then.

#include "bootstrap/hand_over.hpp"

#include <charconv>
#include <optional>
#include <string>

#include "io/system.hpp"
#include "seine/base/log.hpp"
#include "seine/base/text.hpp"
#include "seine/bootstrap/bootstrap.hpp"
#include "seine/channel/events.hpp"

namespace seine::detail {
namespace {

constexpr std::string_view offer_start = "seine listener, port ";
constexpr std::size_t max_offer_size = 64;
constexpr std::string_view acceptance = "serving\n";

Result<void> check_same_user(const Channel& connection) {
  const Result<PeerCredentials> peer = connection.peer_credentials();
  if (!peer) return failure(peer.error());
  if (peer->user_id == io::user_id()) return {};
  return failure({std::make_error_code(std::errc::permission_denied),
                  "process " + std::to_string(peer->process_id) + " belongs to another user, " +
                      std::to_string(peer->user_id)});
}

/// The predecessor's side of one attempt.
class ListenerOffer final : public InboundHandler<Bytes> {
 public:
  explicit ListenerOffer(Channel listener) noexcept : listener_(std::move(listener)) {}

  void channel_active(Context& ctx) override {
    if (const Result<void> same = check_same_user(ctx.channel()); !same) {
      return exception_caught(ctx, same.error());
    }
    one_at_a_time_ = ctx.channel().parent()->pause_reading();
    add_socket_of(ctx, listener_);
  }

  void channel_read(Context& ctx, Bytes data) override {
    if (ctx.is_closing()) return;
    answer_.append(std::move(data));
    if (!acceptance.starts_with(answer_.view())) {
      return exception_caught(ctx, {Errc::malformed_input, "the peer is no successor"});
    }
    if (answer_ != acceptance) return;
    // First, so that this process makes no other offer.
    ctx.channel().parent()->close();
    listener_.close();
    ctx.close();
    log(LogLevel::info, "a successor has taken over " + listener_.local_address().to_string());
  }

  void exception_caught(Context& ctx, const Error& error) override {
    log(LogLevel::warning,
        error.with_context("hand over " + listener_.local_address().to_string()).message());
    ctx.abort();
  }

 private:
  void add_socket_of(Context& ctx, const Channel& channel) {
    ctx.listen(channel.duplicate_socket(), [this, &ctx](Result<Descriptor> socket) {
      if (!socket) return exception_caught(ctx, socket.error());
      sockets_.list.push_back(std::move(*socket));
      sockets_.list.size() < 2 ? add_socket_of(ctx, *ctx.channel().parent()) : send_offer(ctx);
    });
  }

  void send_offer(Context& ctx) {
    ctx.write(std::move(sockets_));
    ctx.write(Bytes::copy_of(std::string(offer_start) +
                             std::to_string(listener_.local_address().port()) + '\n'));
  }

  Channel listener_;
  ReadPause one_at_a_time_;
  Descriptors sockets_;
  Bytes answer_;
};

/// The successor's side, from its connect until both sockets are served. It ends `promise_` once,
/// and a failure closes what it has opened.
class Succession : public std::enable_shared_from_this<Succession> {
 public:
  Succession(ServerBootstrap bootstrap, const EventLoop& loop, std::string path, Endpoint local)
      : bootstrap_(std::move(bootstrap)),
        path_(std::move(path)),
        local_(std::move(local)),
        promise_(loop) {}

  [[nodiscard]] Future<Channel> future() const { return promise_.future(); }

  void start(const EventLoop& loop, Duration timeout);

  void take_offer(Channel predecessor, std::uint16_t port, Descriptors sockets) {
    predecessor_ = std::move(predecessor);
    if (local_.port() != 0 && local_.port() != port) {
      return fail({Errc::invalid_argument, "the listener there has port " + std::to_string(port) +
                                               ", not " + std::to_string(local_.port())});
    }
    door_socket_ = std::move(sockets.list[1]);
    after(bootstrap_.adopt(std::move(sockets.list[0])), &Succession::open_door);
  }

  void fail(const Error& error) {
    // Also after a cancel, or the predecessor would wait for this successor for ever.
    close_all();
    promise_.try_set(failure(error.with_context("hand-over at " + quote(path_))));
  }

 private:
  void after(const Future<Channel>& step, void (Succession::*next)(const Channel&)) {
    step.add_listener([self = shared_from_this(), next](const Result<Channel>& made) {
      made ? ((*self).*next)(*made) : self->fail(made.error());
    });
  }

  void open_door(const Channel& listener) {
    listener_ = listener;
    const auto doors =
        ServerBootstrap{}.group(listener.loop()).child_handler([listener](Pipeline& p) {
          p.add_last<ListenerOffer>(listener);
        });
    const Future<Channel> door =
        predecessor_ ? doors.adopt(std::move(door_socket_)) : doors.bind(door_address_);
    after(door, &Succession::finish);
  }

  void finish(const Channel& door) {
    listener_->close_future().add_listener([door](const Result<void>&) { door.close(); });
    if (!promise_.set_uncancellable()) return close_all();
    if (predecessor_) {
      // If that fails, the predecessor has gone, and there is nobody left to tell.
      predecessor_->write(Bytes::from_static(acceptance), [](const Result<void>&) {});
      predecessor_->close().add_listener([](const Result<void>&) {});
    }
    promise_.try_set(*listener_);
  }

  void close_all() {
    if (listener_) listener_->abort();
    if (predecessor_) predecessor_->abort();
  }

  ServerBootstrap bootstrap_;
  std::string path_;
  Endpoint local_;
  Promise<Channel> promise_;
  Address door_address_;
  std::optional<Channel> predecessor_;
  std::optional<Channel> listener_;
  Descriptor door_socket_;
};

/// Reads the predecessor's offer.
class OfferReader final : public InboundHandler<Descriptors, Bytes> {
 public:
  OfferReader(std::shared_ptr<Succession> succession, Duration timeout) noexcept
      : succession_(std::move(succession)), timeout_(timeout) {}

  void channel_active(Context& ctx) override {
    if (const Result<void> same = check_same_user(ctx.channel()); !same) {
      return exception_caught(ctx, same.error());
    }
    if (timeout_ <= Duration::zero()) return;
    timer_ = ctx.timer([this, &ctx] {
      exception_caught(ctx, {Errc::connect_timeout,
                             "no offer in time: option connect_timeout is " + describe(timeout_)});
    });
    timer_.arm(timeout_);
  }

  void channel_read(Context& /*ctx*/, Descriptors sockets) override {
    sockets_ = std::move(sockets);
  }

  void channel_read(Context& ctx, Bytes data) override {
    if (!succession_) return;
    line_.append(std::move(data));
    const std::string_view line = line_.view();
    if (!line.ends_with('\n') && line.size() < max_offer_size) return;
    std::uint16_t port = 0;
    if (!line.starts_with(offer_start) || sockets_.list.size() != 2 ||
        std::from_chars(line.data() + offer_start.size(), &line.back(), port).ec != std::errc()) {
      return exception_caught(ctx,
                              {Errc::malformed_input, "what listens there offers no listener"});
    }
    timer_.cancel();
    std::exchange(succession_, nullptr)->take_offer(ctx.channel(), port, std::move(sockets_));
  }

  void exception_caught(Context& ctx, const Error& error) override {
    if (succession_) std::exchange(succession_, nullptr)->fail(error);
    ctx.abort();
  }

  void channel_inactive(Context& ctx) override {
    exception_caught(ctx, {Errc::end_of_stream, "the process there has closed without an offer"});
  }

 private:
  /// Null once it has had the offer or an error.
  std::shared_ptr<Succession> succession_;
  Duration timeout_;
  Timer timer_;
  Descriptors sockets_;
  Bytes line_;
};

void Succession::start(const EventLoop& loop, Duration timeout) {
  const Result<Address> address = Address::unix_socket(path_);
  if (!address) return fail(address.error());
  if (path_.empty()) return fail({Errc::invalid_address, "the path is empty"});
  door_address_ = *address;
  const std::shared_ptr<Succession> self = shared_from_this();
  Bootstrap{}
      .group(loop)
      .options({.max_received_descriptors = 2, .connect_timeout = timeout})
      .handler([self, timeout](Pipeline& p) { p.add_last<OfferReader>(self, timeout); })
      .connect(door_address_)
      .add_listener([self](const Result<Channel>& connected) {
        if (connected) return;
        const bool is_first = connected.error() == std::errc::no_such_file_or_directory ||
                              connected.error() == std::errc::connection_refused;
        if (!is_first) return self->fail(connected.error());
        self->after(self->bootstrap_.bind(self->local_), &Succession::open_door);
      });
}

}  // namespace

Future<Channel> take_over_or_bind(const ServerBootstrap& bootstrap, const EventLoop& loop,
                                  std::string_view path, const Endpoint& local, Duration timeout) {
  const auto succession = std::make_shared<Succession>(bootstrap, loop, std::string(path), local);
  succession->start(loop, timeout);
  return succession->future();
}

}  // namespace seine::detail
