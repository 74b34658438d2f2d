// A kind of channel of one's own.

#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include <seine/seine.hpp>

#include "check.hpp"

namespace {

using namespace seine;

/// Reads what it is given to send.
struct Loopback : ChannelDriver {
  Loopback() : ChannelDriver() {}

  bool send(Message& message, Completion& /*done*/) override {
    if (!is_reading()) return false;
    receive(std::move(message));
    return true;
  }

  void flush() override { ++flushes; }

  void set_reading(bool on) override {
    if (on) resume_sending();
  }

  void shutdown_output() override { end_input(); }
  void close(const Result<void>& outcome) override { closed_with = outcome; }

  int flushes = 0;
  std::optional<Result<void>> closed_with;
};

struct Inbox : InboundHandler<std::string> {
  explicit Inbox(std::string& into) : text(into) {}

  void channel_read(Context& /*ctx*/, std::string more) override { text += more; }
  void channel_read_complete(Context& /*ctx*/) override { text += "."; }
  void exception_caught(Context& ctx, const Error& /*error*/) override { ctx.close(); }

  std::string& text;
};

void check_drivers() {
  std::string text;
  ManualLoop loop;
  const DriverSetup setup{.initializer = [&](Pipeline& p) { p.add_last<Inbox>(text); },
                          .options = ChannelOptions(),
                          .local_address = Address::local("here"),
                          .remote_address = Address::local("there")};
  const auto driver = std::make_shared<Loopback>();
  check(throws(Errc::illegal_state, [&] { return driver->channel(); }));
  const Channel channel = open_channel(loop, driver, setup).value();
  check(driver->channel() == channel && channel.remote_address() == Address::local("there"));

  channel.write(std::string("out and back"));
  check(loop.run_until([&] { return text == "out and back."; }) && driver->flushes > 0);
  driver->receive(std::string("more"));
  driver->end_burst();
  check(text == "out and back.more.");

  OpenHold hold = channel.pipeline().context<Inbox>().hold_open();
  check(driver->is_held_open());
  hold.reset();

  const auto aborted = std::make_shared<Loopback>();
  const Channel first = open_child(channel, aborted, setup).value();
  check(first.parent() == channel);
  aborted->abort(Errc::malformed_input);
  loop.run_until(first.close_future());
  check(first.close_reason() == Errc::malformed_input);

  const auto lost = std::make_shared<Loopback>();
  const Channel second = open_child(channel, lost, setup).value();
  lost->disconnect(std::errc::connection_reset);
  loop.run_until(second.close_future());

  channel.shutdown_output();
  check(loop.run_until([&] { return driver->closed_with.has_value(); }) && *driver->closed_with);
}

}  // namespace

int main() { check_drivers(); }
