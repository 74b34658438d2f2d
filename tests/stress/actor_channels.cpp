// What an actor does with channels, their groups and their pools.

#include <algorithm>

#include "stress/actor.hpp"
#include "stress/handlers.hpp"

namespace seine::test::stress {
namespace {

using namespace std::chrono_literals;

constexpr AttributeKey<std::shared_ptr<Ticket>> badge;

}  // namespace

void Actor::write(const Connection& connection) {
  const Channel& channel = connection.channel;
  Side& side = *connection.side;
  const std::uint32_t number = side.lanes[index_].written.add();
  Completion done;
  if (!dice_.one_in(3)) {
    done = [&ledger = ledger_, &side, lane = index_, number, loop = channel.loop(),
            once = ticket(Kind::completion)](const Result<void>& outcome) mutable {
      once.punch();
      ledger.require_on(loop, "a completion");
      if (outcome) {
        ledger.require(side.lanes[lane].confirmed <= number, "writes succeeded out of order");
        side.lanes[lane].confirmed.set(number + 1);
      } else {
        const std::scoped_lock lock(side.failure_mutex);
        side.first_failed[lane] = std::min(number, side.first_failed[lane].value_or(number));
      }
    };
  }
  channel.write(make_record(number), std::move(done));
}

void Actor::flush(const Connection& connection) { connection.channel.flush(); }

void Actor::pause(const Connection& connection) {
  const Channel& channel = connection.channel;
  if (dice_.one_in(5)) {
    channel.set_auto_read(false);
    if (dice_.one_in(2)) channel.read();
    return arena_.chores.hand_over([channel] { channel.set_auto_read(true); });
  }
  ReadPause token = channel.pause_reading();
  if (!dice_.one_in(3)) arena_.chores.hand_over([token = std::move(token)] {});
}

void Actor::end(const Connection& connection) {
  const Channel& channel = connection.channel;
  const auto has_closed = [&ledger = ledger_, channel](const Result<void>&) {
    ledger.require(!channel.is_open(), "a close ended and left its channel open");
  };
  switch (dice_.below(5)) {
    case 0:
      return expect_end(channel.close(), &channel.loop(), has_closed);
    case 1:
      return expect_end(channel.abort(), &channel.loop(), has_closed);
    case 2:
      return expect_end(channel.drain(5ms), &channel.loop(), has_closed);
    case 3:
      return expect_end(channel.shutdown_output(), &channel.loop());
    default:
      // From two threads at about the same time.
      arena_.chores.hand_over([channel] { channel.abort(); });
      return expect_end(channel.close(), &channel.loop(), has_closed);
  }
}

void Actor::edit(const Connection& connection) {
  const Channel& channel = connection.channel;
  const auto runs = std::make_shared<Relaxed<int>>();
  const auto ran_if_it_says_so = [&ledger = ledger_, runs](const Result<void>& outcome) {
    ledger.require(outcome ? *runs == 1 : *runs == 0 && outcome.error() == Errc::closed_channel,
                   "an edit's future does not match what happened");
  };
  if (dice_.one_in(4)) {
    const std::size_t high = 2048U << dice_.below(6);
    const auto change = [runs, high](ChannelOptions& options) {
      runs->add();
      options.low_water_mark = high / 2;
      options.high_water_mark = high;
    };
    return expect_end(channel.configure(change), &channel.loop(), ran_if_it_says_so);
  }
  auto change = [&arena = arena_, runs, at_head = dice_.one_in(2),
                 value = std::make_shared<Ticket>(ticket(Kind::attachment))](Pipeline& pipeline) {
    runs->add();
    toggle_visitor(pipeline, arena, at_head);
    pipeline.channel().set_attribute(badge, value);
    arena.ledger.require(*pipeline.channel().attribute(badge) == value, "an attribute was lost");
  };
  expect_end(channel.edit_pipeline(std::move(change)), &channel.loop(), ran_if_it_says_so);
}

void Actor::inspect(const Connection& connection) {
  const Channel& channel = connection.channel;
  ledger_.require(channel.remote_address().port() != 0 && channel.local_address().port() != 0,
                  "a channel that was active has no address");
  const Future<void> closed = channel.close_future();
  if (closed.is_done() || !channel.is_open()) {
    ledger_.require(channel.close_reason() && !channel.is_active() && !channel.is_writable(),
                    "a closed channel looks open");
    return expect_end(closed, &channel.loop());
  }
  closed.add_listener([&ledger = ledger_, channel,
                       once = ticket(Kind::attachment)](const Result<void>& outcome) mutable {
    once.punch();
    ledger.require(outcome && channel.close_reason(), "a close future ended without a close");
  });
}

void Actor::use_group(const Connection& connection) {
  const ChannelGroup group = arena_.group.get().value();
  const std::size_t roll = dice_.below(100);
  if (roll < 30) {
    group.add(connection.channel);
  } else if (roll < 50) {
    group.remove(connection.channel);
  } else if (roll < 65) {
    group.broadcast(make_record());
  } else if (roll < 75) {
    group.broadcast(make_record(), {.sender = connection.channel});
  } else if (roll < 90) {
    expect_end(group.broadcast_and_report(make_record()));
  } else if (roll < 97) {
    expect_end(group.when_writable());
  } else {
    // Others may still be using the old one, and one of them then drops it.
    const ChannelGroup old = arena_.group.exchange(arena_.make_group(dice_)).value();
    if (roll == 97) expect_end(old.close());
    if (roll == 98) expect_end(old.abort());
  }
}

void Actor::use_pool(const Connection& /*connection*/) {
  if (dice_.one_in(40)) {
    const ConnectionPool old = arena_.pool.exchange(arena_.make_pool()).value();
    if (dice_.one_in(3)) return;
    return expect_end(dice_.one_in(2) ? old.close() : old.drain(2ms));
  }
  // A lease goes on to another thread, which ends it in one of three ways.
  const auto use = [&arena = arena_, ending = dice_.below(8)](Lease lease) {
    arena.note_lease(lease.channel(), true);
    arena.chores.hand_over([&arena, ending, lease = std::move(lease)]() mutable {
      lease.channel().flush();
      arena.note_lease(lease.channel(), false);
      if (ending == 0) lease.discard();
      if (ending > 1) lease.release();
    });
  };
  const ConnectionPool pool = arena_.pool.get().value();
  const PoolKey key{.endpoint = Endpoint::parse("arena.test", 1).value()};
  if (Lease lease = pool.try_acquire(key)) return use(std::move(lease));
  const Future<Lease> acquired = pool.acquire(key);
  if (dice_.one_in(4)) {
    expect_end(acquired);
    return cancel(acquired);
  }
  expect_end(acquired.then(use));
}

void Actor::connect() {
  const Future<Channel> connected = arena_.connect(dice_.one_in(3));
  expect_end(connected);
  if (dice_.one_in(4)) cancel(connected);
}

}  // namespace seine::test::stress
