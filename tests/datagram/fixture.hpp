#pragma once

#include <cerrno>
#include <deque>

#include "support/log_capture.hpp"
#include "support/probe.hpp"
#include "support/socket_test.hpp"
#include "support/udp_peer.hpp"

namespace seine::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// What this program's own `sendmmsg` does. Loopback never fills a send buffer or loses a route.
struct SendFaults {
  /// The next calls fail with these, and send nothing.
  std::deque<int> errors = {};
  /// How many more datagrams fit, after which the socket is full.
  std::size_t room = SIZE_MAX;
  std::size_t calls = 0;
};

extern thread_local SendFaults send_faults;

inline Datagram to(const Address& peer, std::string_view text) {
  return {.data = Bytes::copy_of(text), .peer = peer};
}

class DatagramTest : public SocketTest {
 protected:
  using OnRead = std::function<void(Context&, Datagram)>;

  struct Recorder : InboundHandler<Datagram> {
    explicit Recorder(DatagramTest& owner, OnRead action)
        : test(owner), on_read(std::move(action)) {}

    void channel_read(Context& ctx, Datagram datagram) override {
      test.reads.push_back(datagram);
      test.received += datagram.data.view();
      if (on_read) on_read(ctx, std::move(datagram));
    }
    void channel_read_complete(Context& /*ctx*/) override { ++test.bursts; }
    void exception_caught(Context& ctx, const Error& error) override {
      test.errors.push_back(error);
      ctx.fire_exception_caught(error);
    }

    DatagramTest& test;
    OnRead on_read;
  };

  void TearDown() override {
    send_faults = {};
    SocketTest::TearDown();
  }

  static void echo(Context& ctx, Datagram datagram) { ctx.write(std::move(datagram)); }

  DatagramBootstrap udp(const ChannelOptions& options = {}, const OnRead& on_read = {}) {
    return DatagramBootstrap{}.group(loop()).options(options).handler(
        [this, on_read](Pipeline& pipeline) { pipeline.add_last<Recorder>(*this, on_read); });
  }

  Channel bound(const ChannelOptions& options = {}, const OnRead& on_read = {}) {
    return await(udp(options, on_read).bind(loopback()));
  }

  UdpPeer make_peer(const Address& local = loopback()) { return UdpPeer(&loop(), local); }

  /// Sends each character as a datagram.
  static void send_each(UdpPeer& peer, const Channel& channel, std::string_view characters) {
    for (const char& character : characters) peer.send(channel.local_address(), {&character, 1});
  }

  template <class T>
  Future<void> write(const Channel& channel, T message) {
    Promise<void> promise(loop());
    const Future<void> future = promise.future();
    channel.write(std::move(message), std::move(promise));
    return future;
  }

  void await_reads(std::size_t count) {
    until([&] { return reads.size() >= count; });
  }

  int option_of(const Channel& channel, int level, int name) {
    const Future<Descriptor> copy = channel.duplicate_socket();
    const Descriptor socket = await(copy);
    int value = -1;
    socklen_t length = sizeof value;
    EXPECT_EQ(::getsockopt(socket.get(), level, name, &value, &length), 0);
    return value;
  }

  LogCapture log;
  Journal journal{{"active", "bind", "connect", "inactive", "writability"}};
  std::vector<Datagram> reads;
  std::vector<Error> errors;
  std::size_t bursts = 0;
  ReadPause pause;
};

}  // namespace seine::test
