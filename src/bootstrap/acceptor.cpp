#include "bootstrap/acceptor.hpp"

#include "bootstrap/launch.hpp"
#include "channel/driven_channel.hpp"
#include "channel/stream_channel.hpp"

namespace seine::detail {
namespace {

using Attachments = std::vector<std::shared_ptr<void>>;
constexpr AttributeKey<Attachments> attachments;

ChannelCore* make_child(const EventLoop& loop, const std::shared_ptr<const ChannelOptions>& options,
                        Channel listener, IncomingConnection connection) {
  if (!connection.driver) {
    return new StreamChannel(loop, options, std::move(listener), std::move(connection));
  }
  const Address local = listener.local_address();
  auto* channel = new DrivenChannel(loop, options, std::move(listener),
                                    DrivenChannel::Relation::accepted_by_parent);
  channel->attach(std::move(connection.driver), local, connection.remote_address);
  return channel;
}

}  // namespace

Acceptor::Acceptor(const ChannelSetup& child)
    : child_(std::make_shared<const Child>(Child{
          .setup = child, .options = std::make_shared<const ChannelOptions>(child.options)})) {}

void Acceptor::channel_read(Context& ctx, IncomingConnection connection) {
  const EventLoop& loop = child_->setup.loops->next();
  if (loop == ctx.loop()) return adopt(*child_, loop, ctx.channel(), std::move(connection));
  // If the loop has shut down, dropping the task closes the connection.
  loop.core()->post_or_throw([child = child_, &loop, listener = ctx.channel(),
                              connection = std::move(connection)]() mutable {
    adopt(*child, loop, std::move(listener), std::move(connection));
  });
}

void Acceptor::adopt(const Child& child, const EventLoop& loop, Channel listener,
                     IncomingConnection connection) {
  if (loop.is_shutting_down()) return;
  Attachments attached = std::move(connection.attachments);
  ChannelCore* channel =
      make_child(loop, child.options, std::move(listener), std::move(connection));
  if (!attached.empty())
    channel->survive([&] { Channel(*channel).set_attribute(attachments, std::move(attached)); });
  if (detail::initialize(*channel, child.setup)) channel->pipeline().fire_channel_active();
}

void Acceptor::exception_caught(Context& ctx, const Error& error) {
  if (const Channel listener = ctx.channel(); listener.auto_read()) {
    // First, since it may throw, and the listener would then rest for ever.
    ctx.schedule(std::chrono::seconds(1), [listener] { listener.set_auto_read(true); });
    listener.core().set_auto_read(false);
  }
  ctx.fire_exception_caught(error);
}

}  // namespace seine::detail
