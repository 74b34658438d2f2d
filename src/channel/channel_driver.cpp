#include "seine/channel/channel_driver.hpp"

#include "channel/driven_channel.hpp"

namespace seine {
namespace {

using detail::DrivenChannel;

Result<Channel> open(const EventLoop& loop, const Channel* parent,
                     std::shared_ptr<ChannelDriver> driver, const DriverSetup& setup) {
  Result<void> valid = DrivenChannel::check_unused(driver.get());
  if (valid && setup.options) valid = detail::validate(*setup.options);
  if (!valid) return failure(valid.error());
  if (loop.is_shutting_down()) return failure(Errc::loop_shut_down);

  std::shared_ptr<const ChannelOptions> options =
      parent && !setup.options
          ? detail::core_of(*parent).options_for_children()
          : std::make_shared<const ChannelOptions>(setup.options.value_or(ChannelOptions()));
  auto* core = new DrivenChannel(
      loop, std::move(options), parent ? std::optional(*parent) : std::nullopt,
      parent ? DrivenChannel::Relation::carried_by_parent : DrivenChannel::Relation::none);
  core->attach(std::move(driver),
               setup.local_address ? *setup.local_address
               : parent            ? parent->local_address()
                                   : Address(),
               setup.remote_address ? *setup.remote_address
               : parent             ? parent->remote_address()
                                    : Address());
  if (const Result<void> ready = core->initialize(setup.initializer); !ready) {
    return failure(ready.error());
  }
  core->pipeline().fire_channel_active();
  return detail::wrap<Channel>(*core);
}

}  // namespace

Result<Channel> open_channel(const EventLoop& loop, std::shared_ptr<ChannelDriver> driver,
                             const DriverSetup& setup) {
  if (!loop.is_terminated()) detail::core_of(loop)->require_in_loop("open_channel");
  return open(loop, nullptr, std::move(driver), setup);
}

Result<Channel> open_child(const Channel& parent, std::shared_ptr<ChannelDriver> driver,
                           const DriverSetup& setup) {
  if (!parent.is_open()) return failure({Errc::closed_channel, "the parent channel has closed"});
  detail::core_of(parent.loop())->require_in_loop("open_child");
  return open(parent.loop(), &parent, std::move(driver), setup);
}

const Channel& ChannelDriver::channel() const {
  if (!channel_) Error(Errc::illegal_state, "the driver has no channel yet").raise();
  return *channel_;
}

DrivenChannel* ChannelDriver::open_core(const char* call) const noexcept {
  if (!channel_) return nullptr;
  auto& core = static_cast<DrivenChannel&>(detail::core_of(*channel_));
  if (!core.is_open()) return nullptr;
  core.loop().require_in_loop(call);
  return &core;
}

bool ChannelDriver::is_reading() const noexcept {
  const DrivenChannel* core = open_core("ChannelDriver::is_reading");
  return core && core->is_driver_reading();
}

bool ChannelDriver::is_held_open() const noexcept {
  if (!channel_ || channel_->loop().is_terminated()) return false;
  detail::core_of(channel_->loop())->require_in_loop("ChannelDriver::is_held_open");
  return detail::core_of(*channel_).is_held_open();
}

void ChannelDriver::receive(Message message) {
  if (DrivenChannel* core = open_core("ChannelDriver::receive")) core->receive(message);
}

void ChannelDriver::end_input(const Result<void>& outcome) {
  if (DrivenChannel* core = open_core("ChannelDriver::end_input")) {
    core->receive_end(outcome ? Error(Errc::end_of_stream) : outcome.error());
  }
}

void ChannelDriver::end_burst() {
  if (DrivenChannel* core = open_core("ChannelDriver::end_burst")) core->end_burst();
}

void ChannelDriver::resume_sending() {
  if (DrivenChannel* core = open_core("ChannelDriver::resume_sending")) core->resume_sending();
}

void ChannelDriver::disconnect(const Error& reason) {
  if (DrivenChannel* core = open_core("ChannelDriver::disconnect")) core->disconnect(reason);
}

void ChannelDriver::abort(const Error& reason) {
  if (DrivenChannel* core = open_core("ChannelDriver::abort")) core->abort(reason);
}

}  // namespace seine
