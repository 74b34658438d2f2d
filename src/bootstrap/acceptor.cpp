#include "bootstrap/acceptor.hpp"

#include "bootstrap/launch.hpp"
#include "channel/driven_channel.hpp"
#include "channel/stream_channel.hpp"

namespace seine::detail {
namespace {

using Attachments = std::vector<std::shared_ptr<void>>;
constexpr AttributeKey<Attachments> attachments;

ChannelCore* make_child(const EventLoop& loop, const std::shared_ptr<const ChannelOptions>& options,
                        const Channel& listener, IncomingConnection& connection) {
  if (!connection.driver) return new StreamChannel(loop, options, core_of(listener), connection);
  const Address local = listener.local_address();
  auto* channel =
      new DrivenChannel(loop, options, listener, DrivenChannel::Relation::accepted_by_parent);
  channel->attach(std::move(connection.driver), local, connection.remote_address);
  return channel;
}

}  // namespace

Acceptor::Acceptor(const ChannelSetup& child, Channel listener)
    : child_(std::make_shared<const Child>(
          Child{.setup = child,
                .options = std::make_shared<const ChannelOptions>(child.options),
                .listener = std::move(listener)})) {}

void Acceptor::channel_read(Context& ctx, IncomingConnection connection) {
  const EventLoop& loop = child_->setup.loops->next();
  if (loop == ctx.loop()) return adopt(*child_, loop, connection);
  // If the loop has shut down, dropping the task closes the connection.
  if (connection.driver || !connection.attachments.empty()) {
    core_of(loop)->post_or_throw([child = child_, connection = std::move(connection)]() mutable {
      adopt_here(*child, connection);
    });
    return;
  }
  // This fits a task. Memory that one loop allocates and another frees ends up between those loops'
  // own objects, which then share cache lines.
  core_of(loop)->post_or_throw([child = child_, remote = connection.remote_address,
                                socket = std::move(connection.socket),
                                no_delay = connection.no_delay]() mutable {
    IncomingConnection plain{
        .socket = std::move(socket), .remote_address = remote, .no_delay = no_delay};
    adopt_here(*child, plain);
  });
}

void Acceptor::adopt_here(const Child& child, IncomingConnection& connection) {
  if (const std::optional<EventLoop> loop = EventLoop::current()) adopt(child, *loop, connection);
}

void Acceptor::adopt(const Child& child, const EventLoop& loop, IncomingConnection& connection) {
  if (loop.is_shutting_down()) return;
  Attachments attached = std::move(connection.attachments);
  ChannelCore* channel = make_child(loop, child.options, child.listener, connection);
  if (!attached.empty())
    channel->survive(
        [&] { wrap<Channel>(*channel).set_attribute(attachments, std::move(attached)); });
  if (detail::initialize(*channel, child.setup)) channel->pipeline().fire_channel_active();
}

void Acceptor::exception_caught(Context& ctx, const Error& error) {
  if (const Channel listener = ctx.channel(); listener.auto_read()) {
    // First, since it may throw, and the listener would then rest for ever.
    ctx.schedule(std::chrono::seconds(1), [listener] { listener.set_auto_read(true); });
    core_of(listener).set_auto_read(false);
  }
  ctx.fire_exception_caught(error);
}

}  // namespace seine::detail
