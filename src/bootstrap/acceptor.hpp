#pragma once

#include <memory>

#include "seine/bootstrap/detail/channel_setup.hpp"
#include "seine/channel/events.hpp"

namespace seine::detail {

/// The last handler of a listener. It makes each connection a channel on the next worker loop.
/// After an error, such as running out of descriptors, it stops accepting for a second.
class Acceptor final : public InboundHandler<IncomingConnection> {
 public:
  Acceptor(const ChannelSetup& child, Channel listener);

  void channel_read(Context& ctx, IncomingConnection connection) override;
  void exception_caught(Context& ctx, const Error& error) override;

 private:
  /// Children keep only the options, since the initializer may refer to channels.
  struct Child {
    ChannelSetup setup;
    std::shared_ptr<const ChannelOptions> options;
    Channel listener;
  };

  static void adopt(const Child& child, const EventLoop& loop, IncomingConnection& connection);
  static void adopt_here(const Child& child, IncomingConnection& connection);

  std::shared_ptr<const Child> child_;
};

}  // namespace seine::detail
