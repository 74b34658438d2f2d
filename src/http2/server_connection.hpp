#pragma once

#include <memory>
#include <vector>

#include "connection.hpp"
#include "seine/channel/channel_driver.hpp"

namespace seine::http2::detail {

class ServerStream;

class ServerConnection final : public Connection {
 public:
  ServerConnection(Initializer initializer, const ServerOptions& options);

  void drain(const Draining& event) override;

  /// Whether the client has been told.
  [[nodiscard]] bool is_draining() const noexcept { return is_draining_; }
  [[nodiscard]] TimePoint drain_deadline() const noexcept { return drain_deadline_; }

  /// Whether a request may start its work.
  [[nodiscard]] bool admit(const ServerStream& stream);

  /// For an admitted one. If it fails, the stream has had its `close` or has no channel.
  [[nodiscard]] bool open_channel(ServerStream& stream);

 private:
  WireStream& make_stream() override;
  void on_event(Message& what) override;
  void on_released(const std::shared_ptr<Stream>& stream) override;
  void await_lull();
  void give_notice();
  void refuse_new_streams();

  DriverSetup setup_;
  std::size_t working_ = 0;
  /// Streams that have closed on the wire, and whose handlers may still be at work.
  std::vector<std::shared_ptr<ServerStream>> unfinished_;
  std::int32_t last_admitted_ = INT32_MAX;
  Timer notice_timer_;
  TimePoint notice_due_ = TimePoint::max();
  TimePoint drain_deadline_ = TimePoint::max();
  bool is_draining_ = false;
};

}  // namespace seine::http2::detail
