#pragma once

#include <memory>

#include "channel/channel_core.hpp"
#include "seine/channel/events.hpp"
#include "seine/loop/event_loop_group.hpp"

namespace seine::detail {

/// What the kinds of listener share. The pipeline reads `IncomingConnection`s, and errors leave it
/// open.
class Listener : public ChannelCore {
 public:
  Listener(EventLoop loop, std::shared_ptr<const ChannelOptions> options,
           std::shared_ptr<LoopSet> child_loops)
      : ChannelCore(std::move(loop), std::move(options)), child_loops_(std::move(child_loops)) {}

  void bind(const Address& local, Completion& done) final;
  void write(MessageRef message, Completion& done) final;
  void fail(const Error& error) final { log_failure(error); }
  void drain(Duration timeout, Completion done) final;

 private:
  /// Gives the address that it got.
  virtual Result<Address> listen(const Address& local) = 0;

  [[nodiscard]] const MessageType* inbound_type() const noexcept final {
    return message_type<IncomingConnection>;
  }

  void loop_winding_down() noexcept final {
    close_for(Errc::loop_shut_down, options().close_timeout);
  }

  const std::shared_ptr<LoopSet> child_loops_;
};

}  // namespace seine::detail
