#include "stress/arena.hpp"

#include <algorithm>

#include "stress/handlers.hpp"
#include "support/backend_test.hpp"

namespace seine::test::stress {
namespace {

using namespace std::chrono_literals;

/// Binds without listening, in a way that lets a listener join it.
Address reserve_port(const Descriptor& socket) {
  io::NativeAddress native(loopback());
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  checked(::bind(socket.get(), native.get(), native.length), "reserve a port");
  return bound_address(socket.get());
}

/// Mostly tight, so that a few records fill a socket and pass the marks.
ChannelOptions choose_options(Dice& dice) {
  ChannelOptions options;
  if (!dice.one_in(4)) options.socket.send_buffer = 4096;
  if (!dice.one_in(4)) {
    options.low_water_mark = 1024;
    options.high_water_mark = 4096;
  }
  if (dice.one_in(4)) options.max_pending_bytes = std::size_t{96} << 10;
  if (dice.one_in(4)) options.max_read_size = 1000;
  options.socket.reset_on_close = dice.one_in(6);
  options.linger_timeout = dice.one_in(4) ? 0ms : 20ms;
  return options;
}

}  // namespace

bool Chores::empty() const {
  return std::ranges::all_of(places_, [](const auto& place) { return !place.load(); });
}

void Chores::replace(std::unique_ptr<Runnable> chore) {
  chore.reset(places_[turn_.add() % places_.size()].exchange(chore.release()));
  if (chore) (*chore)();
}

Arena::Arena(std::uint64_t trial_seed, LoopGroupOptions options, Ledger& books)
    : seed(trial_seed),
      ledger(books),
      owner(std::make_unique<EventLoopGroup>(std::move(options))),
      loops(owner->begin(), owner->end()),
      all_loops_(*owner),
      reservation_(private_socket(AF_INET, SOCK_STREAM)),
      address_(reserve_port(reservation_)) {
  Dice dice(seed, options_stream);
  ChannelOptions accepted = choose_options(dice);
  accepted.stop_reading_above = std::size_t{16} << 10;
  ServerBootstrap{}
      .group(all_loops_)
      .child_options(accepted)
      .child_handler([this](Pipeline& pipeline) { add_handlers(pipeline, *this, Role::answers); })
      .socket_hook([](NativeHandle socket, const Address& /*local*/) -> Result<void> {
        // On Windows, `reuse_address` does not set it.
        set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
        return {};
      })
      .bind(address_)
      .get();
  client_.group(all_loops_)
      .options(choose_options(dice))
      .handler([this](Pipeline& pipeline) { add_handlers(pipeline, *this, Role::greets); })
      .resolver([address = address_](const EventLoop& loop, const auto& /*host*/, auto /*port*/) {
        return loop.offload([address] { return std::vector{address}; });
      });
  group.exchange(make_group(dice));
  pool.exchange(make_pool());
}

Future<Channel> Arena::connect(bool by_name) {
  return by_name ? client_.connect("arena.test", address_.port()) : client_.connect(address_);
}

void Arena::offer(Connection connection) {
  auto place = std::ranges::find_if(connections, [](const Shared<Connection>& candidate) {
    const std::optional<Connection> held = candidate.get();
    return !held || !held->channel.is_open();
  });
  if (place == connections.end()) place = &connections[turn_.add() % connections.size()];
  place->exchange(std::move(connection));
}

Side& Arena::add_side() {
  const std::scoped_lock lock(sides_mutex_);
  return sides_.emplace_back();
}

std::vector<Side*> Arena::sides() {
  const std::scoped_lock lock(sides_mutex_);
  std::vector<Side*> all;
  for (Side& side : sides_) all.push_back(&side);
  return all;
}

ChannelGroup Arena::make_group(Dice& dice) const {
  return ChannelGroup({.on_slow = dice.one_in(2) ? SlowPolicy::close : SlowPolicy::skip,
                       .grace_period = 20ms,
                       .high_water_mark = 4096});
}

ConnectionPool Arena::make_pool() {
  const auto connector = [this](const EventLoop& loop, const PoolKey& /*key*/) {
    return Bootstrap{}
        .group(loop)
        .handler([this](Pipeline& pipeline) { add_handlers(pipeline, *this, Role::answers); })
        .connect(address_);
  };
  return {all_loops_, connector, {.max_connections = 2, .max_waiting = 4}};
}

void Arena::note_lease(const Channel& channel, bool begins) {
  const std::scoped_lock lock(leased_mutex_);
  if (begins) {
    ledger.require(leased_.insert(channel).second, "a connection was leased twice at once");
  } else {
    leased_.erase(channel);
  }
}

}  // namespace seine::test::stress
