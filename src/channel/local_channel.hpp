#pragma once

#include "channel/driven_channel.hpp"
#include "channel/listener.hpp"

namespace seine::detail {

/// A listener under a name that is known throughout the process.
class LocalListener final : public Listener {
 public:
  using Listener::Listener;

  /// Puts `connection` in the backlog of the listener at `address`. Any thread.
  static Result<void> offer(const Address& address, IncomingConnection connection);

 private:
  Result<Address> listen(const Address& local) override;
  void update_reading() override { defer_input(); }
  void resume_input() override;
  void close_transport(bool graceful) noexcept override;
  Result<void> apply_options(const ChannelOptions& changed) override;

  /// The registry's lock guards these two.
  PooledQueue<IncomingConnection> backlog_;
  std::size_t backlog_limit_ = 0;
};

/// The client of a `LocalListener`.
class LocalClient final : public DrivenChannel {
 public:
  using DrivenChannel::DrivenChannel;

  void connect(const Address& remote, Completion& done) override;
};

}  // namespace seine::detail
