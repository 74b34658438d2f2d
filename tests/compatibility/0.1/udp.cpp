// UDP channels.

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <seine/seine.hpp>

#include "check.hpp"

namespace {

using namespace seine;

constexpr AttributeKey<int> number;

struct Echo : InboundHandler<Datagram, TruncatedDatagram> {
  void channel_read(Context& ctx, Datagram datagram) override { ctx.write(std::move(datagram)); }

  void channel_read(Context& ctx, TruncatedDatagram cut) override {
    const Bytes answer = Bytes::copy_of(std::to_string(cut.real_size));
    ctx.write(Datagram{.data = answer, .peer = cut.start.peer, .local = cut.start.local});
  }
};

struct Inbox : InboundHandler<Datagram> {
  void channel_read(Context& /*ctx*/, Datagram datagram) override { last = std::move(datagram); }

  std::optional<Datagram> last;
};

Bytes ask(ManualLoop& loop, const Future<Channel>& connecting, const std::string& question) {
  const Channel channel = loop.run_until(connecting);
  const std::optional<Datagram>& answer = channel.pipeline().find<Inbox>()->last;
  channel.write(Bytes::copy_of(question));
  loop.run_until([&] { return answer.has_value(); });
  check(answer->peer == channel.remote_address() && answer->size() == answer->data.size());
  return answer->data;
}

void check_bootstrap() {
  ManualLoop loop;
  const DatagramOptions small{.max_size = 8,
                              .broadcast = false,
                              .multicast_hops = 0,
                              .multicast_loopback = true,
                              .multicast_interface = ""};
  check(!(small == DatagramOptions()) && small.max_size < DatagramOptions::largest_size);
  DatagramBootstrap server;
  server.group(loop).options({.datagram = small}).attribute(number, 7);
  server.handler([](Pipeline& p) { p.add_last<Echo>(); });
  const Channel echo = loop.run_until(server.bind("127.0.0.1", 0));
  const Address address = echo.local_address();
  check(*echo.attribute(number) == 7);

  int hooks = 0;
  DatagramBootstrap client;
  client.group(loop).handler([](Pipeline& p) { p.add_last<Inbox>(); });
  client.local_address(Address::parse("127.0.0.1:0").value());
  client.channel_factory(
      [](const Address& /*address*/) { return Descriptor(::socket(AF_INET, SOCK_DGRAM, 0)); });
  client.socket_hook([&](NativeHandle /*socket*/, const Address& /*address*/) {
    ++hooks;
    return Result<void>();
  });
  client.resolver([&](const EventLoop& on, const std::string& /*host*/, std::uint16_t /*port*/) {
    return on.submit([&] { return std::vector{address}; });
  });
  check(ask(loop, client.connect(address), "one") == "one");
  check(ask(loop, client.connect("echo.test", address.port()), "two") == "two");
  check(ask(loop, client.connect(address.to_string()), "far too long") == "12" && hooks == 3);

  Descriptor shared = loop.run_until(echo.duplicate_socket());
  loop.run_until(echo.close());
  check(loop.run_until(server.adopt(std::move(shared))).local_address() == address);

  const Endpoint anywhere = Endpoint::parse("127.0.0.1:0").value();
  check(loop.run_until(server.bind(anywhere)).is_active());
  check(loop.run_until(server.bind_per_loop(anywhere)).size() == 1);

  // A real group would be announced beyond this machine.
  const Channel channel = loop.run_until(server.bind("127.0.0.1:0"));
  const Membership no_group{.group = address, .source = {}, .network_interface = ""};
  const Future<void> joined = join_group(channel, no_group);
  const Future<void> left = leave_group(channel, no_group);
  loop.run_until([&] { return joined.is_done() && left.is_done(); });
  check(!joined.result() && !left.result() && channel.is_open());
}

void check_all() {
  check_bootstrap();
  const TruncatedDatagram cut{.start = {.data = Bytes::from_static("abc")}, .real_size = 9};
  check(cut.size() == 3);
}

}  // namespace

int main() { check_all(); }
