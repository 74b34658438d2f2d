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
  if (!origin) entry->second = origin = std::make_shared<Origin>(loop, key, table, entry);
  return origin;
}

Origin::Origin(EventLoop loop, PoolKey key, std::shared_ptr<Table> table, Table::iterator entry)
    : loop_(std::move(loop)), key_(std::move(key)), table_(std::move(table)), entry_(entry) {}

Origin::~Origin() { table_->erase(entry_); }

http2::ClientHandler* Origin::Carrier::connection() const {
  return lease.channel().is_open() ? handler : nullptr;
}

bool Origin::Carrier::is_usable() const {
  return connection() && handler->takes_streams() && (is_owed_a_call || lease.is_current());
}

bool Origin::Carrier::has_room() const {
  return is_usable() && handler->open_streams() < handler->stream_limit().value_or(1);
}

bool Origin::adopt(Lease& lease) {
  const Channel channel = lease.channel();
  if (!channel.is_open()) return false;
  if (!channel.attribute(origin_key)) channel.set_attribute(origin_key, shared_from_this());
  auto* const handler = channel.pipeline().find<http2::ClientHandler>();
  speaks_only_old_ = handler == nullptr;
  if (speaks_only_old_) return false;
  carriers_.push_back({.lease = std::move(lease), .handler = handler});
  wake();
  return true;
}

Origin::Carrier* Origin::find_room() {
  // One that has ended before its first stream costs that call an attempt, or a server could have
  // this connect without end.
  const auto found = std::ranges::find_if(carriers_, [](const Carrier& carrier) {
    return carrier.has_room() ||
           (carrier.is_owed_a_call && carrier.connection() && !carrier.handler->takes_streams());
  });
  return found == carriers_.end() ? nullptr : &*found;
}

void Origin::serve(const std::shared_ptr<Call>& call, bool is_urgent) {
  if (waiting_.empty() || is_urgent) {
    if (Carrier* const carrier = find_room()) {
      carrier->is_owed_a_call = false;
      return call->use_stream_of(*carrier->handler);
    }
    if (speaks_only_old_ || loop_.is_shutting_down()) return call->lease_connection();
  }
  enqueue(call, is_urgent);
}

void Origin::enqueue(const std::shared_ptr<Call>& call, bool is_urgent) {
  const PoolOptions& options = call->client().connector->options().pool;
  // As many as the pool would take, with those for which it has yet to connect.
  const std::size_t unleased =
      options.max_connections - std::min(carriers_.size(), options.max_connections);
  if (!is_urgent && waiting_.size() >= unleased &&
      waiting_.size() - unleased >= options.max_waiters) {
    return call->fail({Errc::rejected, "too many are waiting for a stream: option max_waiters is " +
                                           std::to_string(options.max_waiters)});
  }
  const auto place = waiting_.insert(is_urgent ? waiting_.begin() : waiting_.end(), {call});
  call->waiting_place = place;
  if (const Duration timeout = options.acquire_timeout; timeout > Duration::zero()) {
    place->deadline = Timer(loop_, [this, &late = *call, timeout] {
      wake();
      dequeue(late)->fail(
          {Errc::acquire_timeout,
           "no connection or stream in time: option acquire_timeout is " + describe(timeout)});
    });
    place->deadline.arm(timeout);
  }
  wake();
}

std::shared_ptr<Call> Origin::dequeue(Call& call) {
  const auto place = *std::exchange(call.waiting_place, std::nullopt);
  std::shared_ptr<Call> kept = std::move(place->call);
  waiting_.erase(place);
  return kept;
}

void Origin::withdraw(Call& call) {
  if (!call.waiting_place) return;
  dequeue(call);
  wake();
}

/// In a task, since the stream of a response that is ending just now has yet to give up its place.
void Origin::wake() {
  if (std::exchange(is_awake_, true)) return;
  Runnable task = [self = shared_from_this()] {
    self->is_awake_ = false;
    self->advance();
  };
  // A full loop refuses tasks, but not timers.
  if (!loop_.try_execute(task)) loop_.schedule({}, std::move(task));
}

void Origin::advance() {
  const std::shared_ptr<Origin> self = shared_from_this();
  while (!waiting_.empty() && (find_room() || speaks_only_old_)) {
    serve(dequeue(*waiting_.front().call), /*is_urgent=*/true);
  }
  give_back_idle();
  if (waiting_.empty()) {
    is_at_capacity_ = false;
    if (const auto unneeded = std::exchange(acquiring_, std::nullopt)) unneeded->cancel();
    return;
  }
  // A server that has not said its limit, or allows no stream just now, is not asked again.
  const bool may_get_room = std::ranges::any_of(carriers_, [this](const Carrier& carrier) {
    return carrier.is_usable() &&
           (is_at_capacity_ || carrier.handler->stream_limit().value_or(0) == 0);
  });
  if (!may_get_room && !acquiring_) acquire();
}

void Origin::give_back_idle() {
  std::list<Carrier> idle;
  for (auto next = carriers_.begin(); next != carriers_.end();) {
    const auto carrier = next++;
    const bool is_needed = carrier->connection() && (carrier->handler->open_streams() > 0 ||
                                                     (!waiting_.empty() && carrier->is_usable()));
    if (!is_needed) idle.splice(idle.end(), carriers_, carrier);
  }
  for (Carrier& carrier : idle) {
    carrier.is_usable() ? carrier.lease.release() : carrier.lease.discard();
  }
}

void Origin::acquire() {
  const Future<Lease> acquiring = waiting_.front().call->client().pool.acquire(key_);
  acquiring_ = acquiring;
  acquiring.add_listener([self = shared_from_this(), number = ++acquires_](const Result<Lease>&) {
    if (!self->acquiring_ || number != self->acquires_) return;
    self->on_acquired(std::exchange(self->acquiring_, std::nullopt)->result());
  });
}

void Origin::on_acquired(Result<Lease> lease) {
  wake();
  if (waiting_.empty()) return;
  if (lease) {
    if (!adopt(*lease)) dequeue(*waiting_.front().call)->use(std::move(lease));
    return advance();
  }
  // Each has its own deadline.
  if (lease.error() == Errc::acquire_timeout) return;
  if (std::ranges::any_of(carriers_, &Carrier::is_usable)) {
    is_at_capacity_ = true;
    return;
  }
  std::vector<std::shared_ptr<Call>> failed;
  while (!waiting_.empty()) failed.push_back(dequeue(*waiting_.front().call));
  for (const std::shared_ptr<Call>& call : failed) call->fail(lease.error());
}

void CarrierHandler::user_event_triggered(Context& ctx, Message event) {
  if (event.is<http2::StreamsChanged>()) return advance_origin_of(ctx);
  ctx.fire_user_event_triggered(std::move(event));
}

/// Its streams tell their calls, and nothing is logged.
void CarrierHandler::exception_caught(Context& ctx, const Error& /*error*/) {
  if (!ctx.is_closing()) ctx.close();
}

void CarrierHandler::channel_inactive(Context& ctx) { advance_origin_of(ctx); }

}  // namespace seine::http::detail
