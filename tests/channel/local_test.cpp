#include "support/log_capture.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

struct EchoAnything : InboundHandler<Message> {
  void channel_read(Context& ctx, Message message) override { ctx.write(std::move(message)); }
};

struct DropAnything : InboundHandler<Message> {
  void channel_read(Context& /*ctx*/, Message /*message*/) override {}
};

class Local : public SocketTest {
 protected:
  Channel listen_local(const ServerBootstrap& bootstrap) {
    return await(bootstrap.bind(Address::local("")));
  }

  Initializer collect() {
    return [this](Pipeline& p) {
      p.add_last<OnBytes>([this](Context&, Bytes data) { received += data.view(); });
    };
  }

  Channel connect(const Channel& listener, const Initializer& initializer = [](Pipeline&) {}) {
    const std::size_t before = children.size();
    Channel channel = await(client(initializer).connect(listener.local_address()));
    until([&] { return children.size() > before; });
    return channel;
  }

  LogCapture logged;
};
SEINE_ON_EVERY_BACKEND(Local);

TEST_P(Local, CarriesAnyMessageWithoutACopyOrADescriptor) {
  struct Keeper : InboundHandler<std::unique_ptr<int>> {
    explicit Keeper(std::unique_ptr<int>& place) : kept(place) {}
    void channel_read(Context&, std::unique_ptr<int> value) override { kept = std::move(value); }
    std::unique_ptr<int>& kept;
  };
  const std::size_t descriptors = count_descriptors();
  std::unique_ptr<int> back;
  const Channel listener =
      await(server([](Pipeline& p) { p.add_last<EchoAnything>(); }).bind("local:echo"));
  const Channel channel = connect(listener, [&](Pipeline& p) { p.add_last<Keeper>(back); });
  auto value = std::make_unique<int>(7);
  const int* const address = value.get();
  channel.write(std::move(value));
  until([&] { return back != nullptr; });
  EXPECT_EQ(back.get(), address);
  EXPECT_EQ(channel.remote_address().to_string(), "local:echo");
  EXPECT_EQ(children[0].remote_address(), channel.local_address());
  EXPECT_EQ(children[0].parent(), listener);
  EXPECT_EQ(count_descriptors(), descriptors);
  EXPECT_TRUE(sleeps());
}

TEST_P(Local, NamesAreTakenAndFreedLikePorts) {
  EXPECT_EQ(failure_of(client().connect("local:a")).message(),
            "connect local:a: connection refused");
  const Channel listener = await(server().bind("local:a"));
  EXPECT_EQ(failure_of(server().bind("local:a")).message(), "bind local:a: address already in use");
  const Channel channel = connect(listener, collect());
  await(listener.close());
  EXPECT_EQ(failure_of(client().connect("local:a")), std::errc::connection_refused);
  EXPECT_TRUE(await(server().bind("local:a")).is_active());
  channel.write(Bytes::from_static("still"));
  until([&] { return received == "still"; });
}

TEST_P(Local, KeepsABoundedBacklogAndResetsItAtTheClose) {
  const Channel listener =
      listen_local(server().options({.socket = {.backlog = 2}, .auto_read = false}));
  const Channel first = await(client(collect()).connect(listener.local_address()));
  const Channel second = await(client().connect(listener.local_address()));
  EXPECT_THAT(failure_of(client().connect(listener.local_address())).message(),
              HasSubstr("backlog is full"));
  first.write(Bytes::from_static("early"));
  EXPECT_TRUE(sleeps());
  listener.read();
  until([&] { return received == "early"; });
  EXPECT_EQ(children.size(), 1U);
  listener.close();
  await(second.close_future());
  EXPECT_EQ(second.close_reason(), std::errc::connection_reset);
}

TEST_P(Local, DeliversAllBeforeTheEndOfAHalfClose) {
  const std::string sent = pattern(3 << 20);
  const Channel listener = listen_local(server());
  const Channel channel = connect(listener, collect());
  for (std::size_t at = 0; at < sent.size(); at += 1024)
    channel.write(Bytes::copy_of(sent.substr(at, 1024)));
  channel.shutdown_output();
  await(channel.close_future());
  EXPECT_TRUE(received == sent);
  EXPECT_EQ(channel.close_reason(), Errc::end_of_stream);
}

TEST_P(Local, DeliversAllBeforeTheEndOfAClose) {
  const std::string sent = pattern(3 << 20);
  const Channel channel = connect(listen_local(server(collect())));
  for (std::size_t at = 0; at < sent.size(); at += 1024)
    channel.write(Bytes::copy_of(sent.substr(at, 1024)));
  channel.close();
  await(children[0].close_future());
  EXPECT_TRUE(received == sent);
  EXPECT_EQ(children[0].close_reason(), Errc::end_of_stream);
}

TEST_P(Local, ServesTheLastRequestsOfAPeerThatHasClosed) {
  enum class Then { nothing, flush, pause };
  for (const Then then : {Then::nothing, Then::flush, Then::pause}) {
    const Channel listener = listen_local(server([this, then](Pipeline& p) {
      p.add_last<FixedLengthDecoder>(FixedLengthDecoderOptions{.length = 1});
      p.add_last<OnBytes>([this, then](Context& ctx, Bytes data) {
        received += data.view();
        ctx.write(std::move(data));
        if (then == Then::flush) ctx.flush();
        if (then == Then::pause) ctx.loop().schedule(1ms, [pause = ctx.pause_reading()] {});
      });
    }));
    const Channel channel = connect(listener);
    channel.write(Bytes::from_static("abc"));
    channel.close();
    await(children.back().close_future());
    EXPECT_EQ(std::exchange(received, {}), "abc");
    EXPECT_EQ(children.back().close_reason(), Errc::end_of_stream);
  }
}

TEST_P(Local, CountsMessagesWithoutASizeAsProgress) {
  const Channel channel = connect(listen_local(
      server([](Pipeline& p) { p.add_last<DropAnything>(); }).child_options({.auto_read = false})));
  for (int i = 0; i < 10'000; ++i) channel.write(i);
  settle();
  const std::uint64_t stuck_at = channel.output_progress();
  EXPECT_FALSE(channel.is_writable());
  children[0].set_auto_read(true);
  until([&] { return channel.is_writable(); });
  EXPECT_GT(channel.output_progress(), stuck_at);
}

TEST_P(Local, LetsNoShortSlicePinItsBlock) {
  Bytes kept;
  const Channel channel = connect(listen_local(server([&](Pipeline& p) {
    p.add_last<OnBytes>([&](Context&, Bytes data) { kept = std::move(data); });
  })));
  channel.write(Bytes::copy_of(std::string(64 << 10, 'x')).slice(0, 16));
  until([&] { return !kept.empty(); });
  EXPECT_EQ(kept, std::string(16, 'x'));
  EXPECT_LT(kept.footprint(), 1024U);
}

TEST_P(Local, TellsAnAbortFromAnEndAndFailsWritesToAClosedPeer) {
  const Channel listener =
      listen_local(server(collect()).child_options({.allow_half_closure = true}));
  connect(listener).abort();
  await(children[0].close_future());
  EXPECT_EQ(children[0].close_reason(), std::errc::connection_reset);

  await(connect(listener).close());
  settle();
  children[1].write(Bytes::from_static("late"));
  await(children[1].close_future());
  EXPECT_EQ(children[1].close_reason(), std::errc::broken_pipe);
}

// X3
TEST_P(Local, PushesBackOnAWriterAndGivesUpOnAPeerThatNeverReads) {
  const Channel listener = listen_local(server().child_options({.stall_timeout = 300ms}));
  const Channel channel = connect(listener, collect());
  const ReadPause pause = channel.pause_reading();
  const Bytes piece = Bytes::copy_of(std::string(16 << 10, 'x'));
  until([&] {
    while (channel.is_writable()) channel.write(piece);
    return !children[0].is_open();
  });
  EXPECT_EQ(children[0].close_reason(), Errc::write_stalled);
  EXPECT_LT(channel.bytes_sent(), 3U << 20);
  EXPECT_EQ(received, "");
}

TEST_P(Local, DrainsWithItsListener) {
  const Channel listener = listen_local(server());
  const Channel channel = connect(listener);
  await(listener.drain(patience));
  await(channel.close_future());
  EXPECT_EQ(channel.close_reason(), Errc::end_of_stream);
}

TEST_P(Local, KeepsOrderAcrossThreadsAndEndsWithThePeersLoop) {
  constexpr int count = 30'000;
  struct Counter : InboundHandler<int> {
    explicit Counter(int& tally) : echoed(tally) {}
    void channel_active(Context& ctx) override { channel_writability_changed(ctx); }
    void channel_writability_changed(Context& ctx) override {
      while (sent < count && ctx.is_writable()) ctx.write(sent++);
    }
    void channel_read(Context&, int number) override { ASSERT_EQ(number, echoed++); }
    int sent = 0;
    int& echoed;
  };
  EventLoopGroup others(group_options(2));
  const Channel listener = listen_local(ServerBootstrap{}.group(others).child_handler(
      [](Pipeline& p) { p.add_last<EchoAnything>(); }));
  std::array<int, 3> echoed{};
  for (int& tally : echoed) {
    await(
        client([&](Pipeline& p) { p.add_last<Counter>(tally); }).connect(listener.local_address()));
  }
  until([&] { return std::ranges::count(echoed, count) == 3; });
  await(others.shutdown_gracefully());
  for (const Channel& channel : clients) await(channel.close_future());
}

TEST_P(Local, RefusesAnAddressOfAnotherFamilyFromAHandler) {
  struct Divert : Handler {
    void bind(Context& ctx, const Address& /*local*/, Completion&& done) override {
      ctx.bind(loopback(), std::move(done));
    }
    void connect(Context& ctx, const Address& /*remote*/, Completion&& done) override {
      ctx.connect(loopback(), std::move(done));
    }
  };
  const auto divert = [](Pipeline& p) { p.add_last<Divert>(); };
  EXPECT_EQ(failure_of(server().handler(divert).bind("local:a")),
            std::errc::address_family_not_supported);
  EXPECT_EQ(failure_of(client(divert).connect("local:a")), std::errc::address_family_not_supported);
}

TEST_P(Local, FailsWhatIsFlushedBeforeTheConnect) {
  Result<void> early;
  const Channel listener = listen_local(server());
  connect(listener, [&](Pipeline& p) {
    p.write(Bytes::from_static("early"), [&](const Result<void>& outcome) { early = outcome; });
    p.flush();
  });
  EXPECT_EQ(early, failure(Errc::not_connected));
}

TEST_P(Local, AListenerHasNoOutputToShutDown) {
  const Channel listener = listen_local(server());
  EXPECT_THAT(failure_of(listener.shutdown_output()).message(), HasSubstr("has no output"));
  EXPECT_TRUE(listener.is_open());
}

}  // namespace
}  // namespace seine::test
