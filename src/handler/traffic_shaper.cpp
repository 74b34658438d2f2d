#include "seine/handler/traffic_shaper.hpp"

#include "handler/traffic_meter.hpp"
#include "seine/channel/file_region.hpp"

namespace seine {
namespace {

std::unique_ptr<detail::TrafficMeter> make_meter(
    const std::shared_ptr<detail::SharedBuckets>& buckets,
    detail::SharedBucket detail::SharedBuckets::* direction) {
  using Shared = std::shared_ptr<detail::SharedBucket>;
  return std::make_unique<detail::TrafficMeter>(buckets ? Shared(buckets, &(*buckets.*direction))
                                                        : Shared());
}

}  // namespace

TrafficShaper::TrafficShaper(const TrafficShaperOptions& options)
    : BackloggedHandler(CloseBound::stalled_peer), slice_writes_(options.slice_writes) {
  const auto buckets = options.overall ? options.overall->buckets_ : nullptr;
  reads_ = make_meter(buckets, &detail::SharedBuckets::read);
  writes_ = make_meter(buckets, &detail::SharedBuckets::write);
  set_limits(options.limits);
}

TrafficShaper::~TrafficShaper() = default;

void TrafficShaper::set_limits(const TrafficLimits& limits) {
  detail::check_limits(limits);
  reads_->set_rate(limits.read);
  writes_->set_rate(limits.write);
}

TrafficLimits TrafficShaper::limits() const noexcept {
  return {.read = reads_->rate(), .write = writes_->rate()};
}

void TrafficShaper::handler_added(Context& ctx) {
  attach(ctx);
  read_timer_ = ctx.timer([this, &ctx] { pay_for_reads(ctx); });
  // It queues behind the others' debts, or each new connection would get a read for free.
  if (reads_->is_shared()) pay_for_reads(ctx);
}

void TrafficShaper::handler_removed(Context& ctx) {
  read_timer_.cancel();
  read_pause_.reset();
  reads_->bequeath(ctx.loop().now(), debt_);
  detach();
}

template <class T>
void TrafficShaper::pass_read(Context& ctx, T message, std::uint64_t length) {
  if (reads_->is_limited()) debt_ += length;
  // Before the pause, which would keep decoders from emitting it.
  ctx.fire_channel_read(std::move(message));
  if (debt_ > 0 && !read_timer_.is_armed() && !ctx.is_removed()) pay_for_reads(ctx);
}

void TrafficShaper::channel_read(Context& ctx, Bytes data) {
  const std::size_t length = data.size();
  pass_read(ctx, std::move(data), length);
}

void TrafficShaper::channel_read(Context& ctx, Message message) {
  const std::uint64_t length = length_of(message);
  pass_read(ctx, std::move(message), length);
}

/// In turns, so that a channel with large reads gets no larger share.
void TrafficShaper::pay_for_reads(Context& ctx) {
  const TimePoint now = ctx.loop().now();
  do {
    const auto [granted, wait] = reads_->request(now, debt_, 0);
    if (wait > Duration::zero()) {
      if (!read_pause_) read_pause_ = ctx.pause_reading();
      return read_timer_.arm(wait);
    }
    debt_ -= granted;
  } while (debt_ > 0);
  read_pause_.reset();
}

bool TrafficShaper::may_pass(Context& ctx, std::uint64_t length) {
  return is_clear() && (!writes_->is_limited() || writes_->try_take(ctx.loop().now(), length));
}

void TrafficShaper::write(Context& ctx, Bytes data, Completion&& done) {
  if (may_pass(ctx, data.size())) return ctx.write(std::move(data), std::move(done));
  delay(std::move(data), std::move(done));
}

void TrafficShaper::write(Context& ctx, Message message, Completion&& done) {
  if (may_pass(ctx, length_of(message))) return ctx.write(std::move(message), std::move(done));
  delay(std::move(message), std::move(done));
}

void TrafficShaper::delay(Message message, Completion&& done) {
  const std::uint64_t length = length_of(message);
  const std::size_t overhead = message.is<FileRegion>() ? source_overhead : message_overhead;
  if (hold(std::move(message), std::move(done), overhead)) delayed_ += length;
}

/// It still holds writes only if the close has bypassed it, and then cannot wait for the rate.
void TrafficShaper::finish_output(Context& /*ctx*/) {
  delayed_ = credit_ = 0;
  pass_all();
}

bool TrafficShaper::release_front(Context& ctx) {
  // More for a peer that does not read would use up the shared rate, and later leave in one burst.
  if (in_flight() > 0 && in_flight() > ctx.channel().options().high_water_mark) {
    await_progress();
    return false;
  }
  auto* bytes = front().get_if<Bytes>();
  auto* region = front().get_if<FileRegion>();
  const std::uint64_t length = length_of(front());
  const std::uint64_t least =
      slice_writes_ && (bytes || region) ? std::min<std::uint64_t>(length, 1) : length;

  if (credit_ < least) {
    // A turn covers several small writes, so that those get no smaller share.
    const auto [granted, wait] =
        writes_->request(ctx.loop().now(), delayed_ - credit_, least - credit_);
    credit_ += granted;
    if (wait > Duration::zero()) wake(wait);
    return wait == Duration::zero();
  }

  const std::uint64_t count = std::min(length, credit_);
  credit_ -= count;
  delayed_ -= count;
  if (count == length) {
    pass_front();
  } else if (bytes) {
    pass_part(bytes->take(count), count);
  } else if (region) {
    FileRegion part = region->slice(0, count);
    region->skip(count);
    pass_part(std::move(part), 0);
  }
  return true;
}

}  // namespace seine
