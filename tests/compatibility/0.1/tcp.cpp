// Servers and clients on TCP and Unix sockets: the bootstraps, channels and their options.

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <seine/seine.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

constexpr AttributeKey<std::string> role;

struct Echo : InboundHandler<Bytes> {
  void channel_read(Context& ctx, Bytes data) override {
    check(*ctx.channel().attribute(role) == "child" && ctx.channel().parent());
    ctx.write(std::move(data));
  }
};

struct Inbox : InboundHandler<Bytes, Descriptors> {
  void channel_read(Context& /*ctx*/, Bytes data) override { text += data.view(); }
  void channel_read(Context& /*ctx*/, Descriptors passed) override {
    descriptors = std::move(passed.list);
  }

  std::string text;
  std::vector<Descriptor> descriptors;
};

void add_echo(Pipeline& pipeline) { pipeline.add_last<Echo>(); }
void add_inbox(Pipeline& pipeline) { pipeline.add_last<Inbox>(); }

bool receives(ManualLoop& loop, const Channel& channel, const std::string& text) {
  Inbox& inbox = *channel.pipeline().find<Inbox>();
  loop.run_until([&] { return inbox.text.size() >= text.size(); });
  return std::exchange(inbox.text, {}) == text;
}

bool echoes(ManualLoop& loop, const Future<Channel>& connecting) {
  const Channel channel = loop.run_until(connecting);
  channel.write(Bytes::from_static("hello"));
  return receives(loop, channel, "hello");
}

ServerBootstrap echo_server(const EventLoop& loop) {
  return ServerBootstrap{}.group(loop).child_attribute(role, "child").child_handler(add_echo);
}

Result<Descriptor> make_socket(const Address& /*address*/) {
  return Descriptor(::socket(AF_INET, SOCK_STREAM, 0));
}

Future<std::vector<Address>> find_loopback(const EventLoop& loop, const std::string& /*host*/,
                                           std::uint16_t port) {
  return resolve_with_system(loop, "127.0.0.1", port);
}

ChannelOptions all_options() {
  const SocketOptions socket{.no_delay = true,
                             .keep_alive = true,
                             .keep_alive_idle = 60s,
                             .keep_alive_interval = 10s,
                             .keep_alive_probes = 3,
                             .user_timeout = 60s,
                             .send_buffer = 65536,
                             .receive_buffer = 65536,
                             .traffic_class = 0,
                             .reset_on_close = false,
                             .reuse_address = true,
                             .reuse_port = false,
                             .ipv6_only = false,
                             .backlog = 16};
  check(!(socket == SocketOptions()));
  return {.socket = socket,
          .datagram = {},
          .auto_read = true,
          .auto_flush = true,
          .allow_half_closure = false,
          .auto_close = true,
          .max_read_size = 4096,
          .max_received_descriptors = 0,
          .low_water_mark = 1000,
          .high_water_mark = 2000,
          .stop_reading_above = 1 << 20,
          .stall_timeout = 1min,
          .max_pending_bytes = 1 << 22,
          .close_on_overflow = true,
          .connect_timeout = 1min,
          .connect_attempt_delay = 100ms,
          .close_timeout = 1min,
          .linger_timeout = 1s,
          .max_linger_bytes = 1 << 20};
}

void check_bootstraps() {
  const EventLoopGroup workers{1};
  ManualLoop loop;
  int hooks = 0;
  const SocketHook hook = [&](NativeHandle /*socket*/, const Address& /*address*/) {
    ++hooks;
    return Result<void>();
  };
  const ChannelFactory factory = make_socket;
  const Resolver resolver = find_loopback;
  const Loops elsewhere(workers);
  check(Loops(loop).pick() == loop && elsewhere.pick() == workers[0]);

  ServerBootstrap server = echo_server(loop);
  server.group(loop, workers).options(all_options()).child_options(all_options());
  server.attribute(role, "listener").handler([](Pipeline& p) { p.add_last<Handler>(); });
  server.channel_factory(factory).socket_hook(hook).resolver(resolver);
  const Channel listener = loop.run_until(server.bind("echo.test", 0));
  const Address address = listener.local_address();
  check(address.port() != 0 && *listener.attribute(role) == "listener" && hooks == 1);

  Bootstrap client;
  client.group(loop).handler(add_inbox).options(all_options()).attribute(role, "client");
  client.local_address(Address::parse("127.0.0.1:0").value());
  client.channel_factory(factory).socket_hook(hook).resolver(resolver);
  check(echoes(loop, client.connect(address)));
  check(echoes(loop, client.connect("echo.test", address.port())));
  check(echoes(loop, client.connect(address.to_string())) && hooks == 4);
  check(throws(Errc::illegal_state, [&] { return Bootstrap{}.connect(address); }));
  loop.run_until(listener.drain(0s));
}

void check_listeners() {
  ManualLoop loop;
  const ServerBootstrap server = echo_server(loop);
  const Bootstrap client = Bootstrap{}.group(loop).handler(add_inbox);
  const Endpoint anywhere = Endpoint::parse("127.0.0.1:0").value();

  const Channel old = loop.run_until(server.bind(anywhere));
  Descriptor shared = loop.run_until(old.duplicate_socket());
  loop.run_until(old.close());
  const Channel successor = loop.run_until(server.adopt(std::move(shared)));
  check(successor.local_address() == old.local_address());
  check(echoes(loop, client.connect(successor.local_address())));

  const std::vector<Channel> each = loop.run_until(server.bind_per_loop(anywhere));
  check(each.size() == 1 && echoes(loop, client.connect(each[0].local_address())));

  const Channel first = loop.run_until(server.take_over_or_bind("hand_over.sock", anywhere));
  const Channel next = loop.run_until(server.take_over_or_bind("hand_over.sock", anywhere));
  loop.run_until(first.close_future());
  check(next.local_address() == first.local_address());
  check(echoes(loop, client.connect(next.local_address())));

  loop.run_until(server.bind("local:echo"));
  check(echoes(loop, client.connect("local:echo")));
}

void check_channel() {
  ManualLoop loop;
  const Channel listener = loop.run_until(echo_server(loop).bind("127.0.0.1", 0));
  const Bootstrap client = Bootstrap{}.group(loop).handler(add_inbox);
  const Channel channel = loop.run_until(client.connect(listener.local_address()));
  check(channel.is_open() && channel.is_active() && channel.is_writable());
  check(channel.loop() == loop && channel.remote_address() == listener.local_address());
  const std::hash<Channel> hash;
  check(!(channel == listener) && hash(channel) == hash(channel.pipeline().channel()));
  check(!channel.attribute(role));
  channel.set_attribute(role, "client");
  check(*channel.attribute(role) == "client");

  loop.run_until(channel.configure([](ChannelOptions& options) { options.auto_flush = false; }));
  loop.run_until(channel.edit_pipeline([](Pipeline& p) { check(p.find<Inbox>()); }));
  const std::uint64_t progress = channel.output_progress();
  channel.write(Bytes::from_static("hello"));
  check(!channel.options().auto_flush && channel.pending_bytes() >= 5);
  channel.flush();
  check(receives(loop, channel, "hello"));
  check(channel.bytes_sent() == 5 && channel.output_progress() != progress);

  ReadPause pause = channel.pause_reading();
  check(!channel.reading_since());
  pause.reset();
  channel.set_auto_read(false);
  channel.write_and_flush(Bytes::from_static("!"), [](const Result<void>& sent) { check(sent); });
  channel.read();
  check(receives(loop, channel, "!") && !channel.auto_read());
  channel.set_auto_read(true);

  check(!channel.close_reason());
  loop.run_until(channel.shutdown_output());
  loop.run_until(channel.close_future());
  check(channel.close_reason() == Errc::end_of_stream);
  loop.run_until(listener.abort());
}

void check_unix_sockets_and_files() {
  ManualLoop loop;
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const Bootstrap bootstrap =
      Bootstrap{}.group(loop).handler(add_inbox).options({.max_received_descriptors = 1});
  const Channel left = loop.run_until(bootstrap.adopt(Descriptor(ends[0])));
  const Channel right = loop.run_until(bootstrap.adopt(Descriptor(ends[1])));

  const PeerCredentials me{.process_id = getpid(), .user_id = geteuid(), .group_id = getegid()};
  const PeerCredentials peer = left.peer_credentials().value();
  check(peer.process_id == me.process_id && peer.user_id == me.user_id);

  std::ofstream("region.txt") << "0123456789";
  FileRegion region = FileRegion::open("region.txt").value();
  region.skip(2);
  check(region.read(2) == "23" && region.offset() == 4 && region.length() == 6);

  Descriptors passed;
  passed.list.emplace_back(::dup(region.file().get()));
  left.write(std::move(passed));
  left.write(Bytes::from_static("file:"));
  left.write(region.slice(1, 3));
  check(receives(loop, right, "file:567"));
  Descriptor file = std::move(right.pipeline().find<Inbox>()->descriptors.at(0));
  check(FileRegion::of(std::move(file)).value().length() == 10);
}

void check_activation() {
  check(take_activated_sockets().value().empty());
  const ActivatedSocket socket{.name = "web", .socket = make_socket({}).value()};
  check(socket.socket);
}

}  // namespace

int main() {
  check_activation();
  check_bootstraps();
  check_listeners();
  check_channel();
  check_unix_sockets_and_files();
}
