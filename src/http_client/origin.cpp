#include "origin.hpp"

#include <algorithm>

#include "call.hpp"
#include "seine/base/text.hpp"

namespace seine::http::detail {
namespace {

constexpr AttributeKey<std::shared_ptr<Origin>> origin_key;

/// Shared, since an origin may outlast its loop's own values.
struct Origins {
  std::shared_ptr<Origin::Table> table = std::make_shared<Origin::Table>();
};

void advance_origin_of(Context& ctx) {
  if (const auto* origin = ctx.channel().attribute(origin_key)) (*origin)->advance();
}

}  // namespace

std::shared_ptr<Origin> Origin::of(const EventLoop& loop, const ClientCore& client,
                                   const PoolKey& key) {
  const std::shared_ptr<Table>& table = loop.local<Origins>().table;
  const auto entry =
      table->try_emplace({client.number, key.endpoint.to_string() + ' ' + key.identity}).first;
  std::shared_ptr<Origin> origin = entry->second.lock();
  try {
    if (!origin) entry->second = origin = std::make_shared<Origin>(loop, key, table, entry);
  } catch (const std::bad_alloc&) {
    table->erase(entry);
    throw;
  }
  return origin;
}

Origin::Origin(EventLoop loop, PoolKey key, std::shared_ptr<Table> table, Table::iterator entry)
    : loop_(std::move(loop)), key_(std::move(key)), table_(std::move(table)), entry_(entry) {}

Origin::~Origin() { table_->erase(entry_); }

http2::ClientHandler* Origin::Carrier::connection() const {
  return lease.channel().is_open() ? handler : nullptr;
}

bool Origin::Carrier::serves(std::uint64_t number) const {
  return connection() && handler->takes_streams() && (number <= last_owed || lease.is_current());
}

bool Origin::adopt(Lease& lease) {
  const Channel channel = lease.channel();
  if (!channel.is_open()) return false;
  if (!channel.attribute(origin_key)) channel.set_attribute(origin_key, shared_from_this());
  auto* const handler = channel.pipeline().find<http2::ClientHandler>();
  speaks_only_old_ = handler == nullptr;
  if (speaks_only_old_) return false;
  carriers_.push_back({.lease = std::move(lease), .handler = handler, .last_owed = last_call_});
  is_at_capacity_ = false;
  wake();
  return true;
}

Origin::Carrier* Origin::find_room(std::uint64_t number) {
  const auto found = std::ranges::find_if(carriers_, [number](const Carrier& carrier) {
    const http2::ClientHandler* const connection = carrier.connection();
    if (!connection) return false;
    // One that has ended before its first stream costs that call an attempt, or a server could
    // have this connect without end.
    if (!connection->takes_streams()) return !carrier.has_had_a_call;
    return connection->open_streams() < connection->stream_limit().value_or(1) &&
           carrier.serves(number);
  });
  return found == carriers_.end() ? nullptr : &*found;
}

void Origin::send(Call& call, Carrier* carrier) {
  if (!carrier) return call.lease_connection();
  carrier->has_had_a_call = true;
  call.use_stream_of(*carrier->handler);
}

void Origin::serve(const std::shared_ptr<Call>& call, bool is_urgent) {
  const std::uint64_t number = is_urgent ? 0 : ++last_call_;
  if (waiting_.empty() || is_urgent) {
    Carrier* const carrier = find_room(number);
    if (carrier || speaks_only_old_ || loop_.is_shutting_down()) return send(*call, carrier);
  }
  enqueue(call, number);
  wake();
  // At once, so that a drain of the pool that follows finds it waiting there.
  if (!waiting_.empty() && carriers_.empty() && !acquiring_) acquire();
}

void Origin::enqueue(const std::shared_ptr<Call>& call, std::uint64_t number) {
  const auto place =
      waiting_.insert(number == 0 ? waiting_.begin() : waiting_.end(), {call, number});
  call->waiting_place = place;
  for (Carrier& carrier : carriers_) {
    if (carrier.lease.is_current()) carrier.last_owed = last_call_;
  }
  const Duration timeout = call->client().connector->options().pool.acquire_timeout;
  if (timeout <= Duration::zero()) return;
  place->deadline = Timer(loop_, [this, &late = *call, timeout] {
    const std::shared_ptr<Call> kept = dequeue(late);
    wake();
    kept->fail(explained(Errc::acquire_timeout, [timeout] {
      return "no connection or stream in time: option acquire_timeout is " + describe(timeout);
    }));
  });
  place->deadline.arm(timeout);
}

std::shared_ptr<Call> Origin::dequeue(Call& call) {
  const auto place = *std::exchange(call.waiting_place, std::nullopt);
  std::shared_ptr<Call> kept = std::move(place->call);
  waiting_.erase(place);
  return kept;
}

void Origin::dequeue_to(std::list<Waiter>& leaving, Call& call) noexcept {
  leaving.splice(leaving.end(), waiting_, *std::exchange(call.waiting_place, std::nullopt));
  leaving.back().deadline.cancel();
}

void Origin::withdraw(Call& call) {
  if (!call.waiting_place) return;
  dequeue(call);
  wake();
}

/// The stream of a response that is ending just now has yet to give up its place.
void Origin::wake() try {
  if (std::exchange(is_awake_, true)) return;
  Runnable task = [self = shared_from_this()] {
    self->is_awake_ = false;
    self->advance();
  };
  // A full loop refuses tasks, but not timers.
  if (!loop_.try_execute(task)) loop_.schedule({}, std::move(task));
} catch (const std::bad_alloc&) {
  is_awake_ = false;
  advance();
}

void Origin::advance() {
  const std::shared_ptr<Origin> self = shared_from_this();
  while (!waiting_.empty()) {
    Carrier* const carrier = find_room(waiting_.front().number);
    if (!carrier && !speaks_only_old_) break;
    send(*dequeue(*waiting_.front().call), carrier);
  }
  turn_away_excess();
  give_back_idle();
  if (waiting_.empty()) {
    is_at_capacity_ = false;
    // Not under load, where each queue that comes and goes would leave one more connect behind.
    if (acquiring_ && carriers_.empty()) std::exchange(acquiring_, std::nullopt)->cancel();
    return;
  }
  // A server that has not said its limit, or allows no stream just now, is not asked again.
  const bool may_get_room = std::ranges::any_of(carriers_, [this](const Carrier& carrier) {
    return carrier.serves(waiting_.back().number) &&
           (is_at_capacity_ || carrier.handler->stream_limit().value_or(0) == 0);
  });
  if (!may_get_room && !acquiring_) acquire();
}

void Origin::turn_away_excess() {
  const std::uint64_t last_admitted = std::exchange(last_admitted_, last_call_);
  if (waiting_.empty()) return;
  const PoolOptions& options = waiting_.back().call->client().connector->options().pool;
  // As many as the pool would take, with those for which it has yet to connect.
  const std::size_t unleased =
      options.max_connections - std::min(carriers_.size(), options.max_connections);
  std::list<Waiter> excess;
  while (waiting_.size() > unleased && waiting_.size() - unleased > options.max_waiting &&
         waiting_.back().number > last_admitted) {
    dequeue_to(excess, *waiting_.back().call);
  }
  for (const Waiter& waiter : excess) {
    waiter.call->fail(explained(Errc::rejected, [&] {
      return "too many are waiting for a stream: option max_waiting is " +
             std::to_string(options.max_waiting);
    }));
  }
}

void Origin::give_back_idle() {
  std::list<Carrier> idle;
  for (auto next = carriers_.begin(); next != carriers_.end();) {
    const auto carrier = next++;
    const bool is_needed = (carrier->connection() && carrier->handler->open_streams() > 0) ||
                           (!waiting_.empty() && carrier->serves(waiting_.front().number));
    if (!is_needed) idle.splice(idle.end(), carriers_, carrier);
  }
  for (Carrier& carrier : idle) {
    // The pool itself knows whether it still wants it.
    carrier.serves(0) ? carrier.lease.release() : carrier.lease.discard();
  }
}

void Origin::acquire() try {
  const Future<Lease> acquiring = waiting_.front().call->client().pool.acquire(key_);
  acquiring_ = acquiring;
  acquiring.add_listener([self = shared_from_this(), number = ++acquires_, last_call = last_call_,
                          has_waited = !acquiring.is_done()](const Result<Lease>& /*lease*/) {
    if (!self->acquiring_ || number != self->acquires_) return;
    self->on_acquired(std::exchange(self->acquiring_, std::nullopt)->result(), last_call,
                      has_waited);
    self->advance();
  });
} catch (const std::bad_alloc&) {
  if (acquiring_) std::exchange(acquiring_, std::nullopt)->cancel();
  on_acquired(failure(Error::from_current_exception()), last_call_, /*has_waited=*/false);
}

void Origin::on_acquired(Result<Lease> lease, std::uint64_t last_call, bool has_waited) {
  if (waiting_.empty()) return;
  if (lease) {
    try {
      if (!adopt(*lease)) dequeue(*waiting_.front().call)->use(std::move(*lease));
      return;
    } catch (const std::bad_alloc&) {
      lease = failure(Error::from_current_exception());
    }
  }
  // Each has its own deadline.
  if (lease.error() == Errc::acquire_timeout) return;
  // A pool that closes fails those who wait, unlike one that drains.
  if (has_waited && lease.error() == Errc::rejected) {
    for (Carrier& carrier : carriers_) carrier.last_owed = 0;
  }
  is_at_capacity_ = true;
  // As in the pool, one that came after the attempt began gets another.
  std::list<Waiter> failed;
  for (auto next = waiting_.begin(); next != waiting_.end() && next->number <= last_call;) {
    const Waiter& waiter = *next++;
    const auto serves_it = [&](const Carrier& carrier) { return carrier.serves(waiter.number); };
    if (std::ranges::none_of(carriers_, serves_it)) dequeue_to(failed, *waiter.call);
  }
  for (const Waiter& waiter : failed) waiter.call->fail(lease.error());
}

void CarrierHandler::user_event_triggered(Context& ctx, Message event) {
  if (event.is<http2::StreamsChanged>()) return advance_origin_of(ctx);
  ctx.fire_user_event_triggered(std::move(event));
}

/// Its streams tell their calls, and nothing is logged.
void CarrierHandler::exception_caught(Context& ctx, const Error& /*error*/) {
  if (!ctx.is_closing()) ctx.close();
  // The close may take long, and those who wait need another connection.
  if (const auto* origin = ctx.channel().attribute(origin_key)) (*origin)->wake();
}

void CarrierHandler::channel_inactive(Context& ctx) { advance_origin_of(ctx); }

}  // namespace seine::http::detail
