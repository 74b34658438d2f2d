#pragma once

#include <memory>
#include <optional>

#include "channel/message_channel.hpp"
#include "seine/channel/channel_driver.hpp"

namespace seine::detail {

/// The channel of a `ChannelDriver`.
///
/// Input goes up at once where that is safe and wanted. Otherwise it is held until `resume_input`,
/// which is also the only place that turns the driver's reading on.
class DrivenChannel : public MessageChannel, public Pooled {
 public:
  enum class Relation { none, accepted_by_parent, carried_by_parent };

  DrivenChannel(EventLoop loop, std::shared_ptr<const ChannelOptions> options,
                std::optional<Channel> parent = {}, Relation relation = Relation::none);

  /// Whether `driver` can be given to `attach`.
  static Result<void> check_unused(const ChannelDriver* driver);

  /// Makes it active. The caller fires `channel_active`.
  void attach(std::shared_ptr<ChannelDriver> driver, const Address& local, const Address& remote);

  [[nodiscard]] ChannelCore* parent() const noexcept final {
    return parent_ ? &core_of(*parent_) : nullptr;
  }

  // See `ChannelDriver`.

  [[nodiscard]] bool is_driver_reading() const noexcept { return driver_reading_; }
  void receive(Message& message);
  void end_burst();
  void receive_end(const Error& reason);
  void resume_sending() { defer_output(true); }
  void disconnect(const Error& reason);

 private:
  [[nodiscard]] const MessageType* inbound_type() const noexcept final { return nullptr; }
  void update_reading() final;
  void resume_input() final;
  bool transmit(Message& message, Completion& done) final;
  void end_batch() final;
  void end_transport_output() final;
  void close_transport(bool graceful) noexcept final;
  void fail_pending(const Error& error) noexcept final;
  void after_teardown() noexcept final { retired_driver_.reset(); }
  void lose_parent(const Error& reason) final;

  template <class Call>
  void call_driver(Call call);
  void pass_held_up();
  bool pass_up(Message& message);
  void set_driver_reading(bool on);
  [[nodiscard]] bool wants_more_from_driver() const noexcept;

  std::shared_ptr<ChannelDriver> driver_;
  /// From the close to the teardown, since one of its own functions may be running.
  std::shared_ptr<ChannelDriver> retired_driver_;
  const std::optional<Channel> parent_;
  ChildLink link_{*this};
  PooledQueue<Message> held_;
  std::size_t held_size_ = 0;
  /// Why the input ends, once the held messages have gone up.
  std::optional<Error> end_;
  bool driver_reading_ = false;
  bool delivering_ = false;
  bool resuming_ = false;
  bool burst_open_ = false;
  bool drained_ = false;
};

}  // namespace seine::detail
