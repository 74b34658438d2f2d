// Handlers that call back into the channel at random, from every callback; in memory.

#include <random>

#include "rig.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

/// Does something to a pipeline each time that it is asked, and remembers its writes.
class Meddler {
 public:
  explicit Meddler(unsigned seed) : random_(seed) {}

  bool one_in(unsigned count) { return random_() % count == 0; }

  void act(Context& ctx) {
    if (actions_left_ == 0 || ctx.is_removed()) return;
    --actions_left_;
    if (one_in(30)) return ctx.close(completion(ctx));
    if (one_in(40)) return ctx.shutdown_output(completion(ctx));
    if (one_in(100)) return ctx.abort(completion(ctx));
    if (one_in(100) && ctx.pipeline().find<tls::ServerHandler>()) {
      return ctx.pipeline().remove<tls::ServerHandler>();
    }
    if (one_in(8)) return ctx.flush();
    if (one_in(8)) return ctx.read();
    if (one_in(8)) {
      pause = pause ? ReadPause() : ctx.pause_reading();
    } else {
      write(ctx);
    }
  }

  /// All that was written, and the part of it that succeeded.
  std::string written;
  std::string sent;
  int unfinished = 0;
  ReadPause pause;

 private:
  void write(Context& ctx) {
    constexpr std::array<std::size_t, 5> bounds{1, 10, 300, 40'000, 400'000};
    const std::size_t bound = bounds[random_() % bounds.size()];
    const std::string text(random_() % bound, static_cast<char>('A' + actions_left_));
    written += text;
    Completion done = completion(ctx);
    done.tap([this, text](const Result<void>& outcome) { sent += outcome ? text : ""; });
    ctx.write(one_in(6) ? Message(FileRegion::of(temporary_file(text)).value()) : bytes_of(text),
              std::move(done));
  }

  Completion completion(Context& ctx) {
    ++unfinished;
    return [this, &ctx](const Result<void>&) {
      --unfinished;
      if (one_in(2)) act(ctx);
    };
  }

  std::mt19937 random_;
  int actions_left_ = 40;
};

TEST(TlsReentry, TheStreamStaysInOrderAndEachOperationEndsOnce) {
  const std::array servers{serving(),
                           serving(server_context({.max_version = tls::Version::tls_1_2}))};
  const Initializer for_client = calling();
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Meddler meddler(seed);
    Journal journal({});
    const Initializer meddling = [&](Pipeline& p) {
      servers[seed % 2](p);
      Probe& probe = add_probe(p, journal, "probe");
      for (const char* kind :
           {"active", "read", "complete", "resumed", "writability", "event", "error", "inactive"}) {
        probe.on(kind, [&](Context& ctx) { meddler.act(ctx); });
      }
    };
    Side server(meddling, {.auto_read = !meddler.one_in(4),
                           .auto_flush = !meddler.one_in(4),
                           .allow_half_closure = meddler.one_in(4),
                           .stop_reading_above = 100'000});
    Side client(for_client);
    std::string asked;
    for (int i = 0; i < 12; ++i) {
      if (meddler.one_in(3)) server.wire.block_outbound(meddler.one_in(2));
      if (meddler.one_in(2) && server.is_open()) meddler.act(*server.ctx);
      if (meddler.one_in(20) && client.is_open()) client.wire.pipeline().shutdown_output();
      asked += static_cast<char>('a' + i);
      client.write(asked.substr(asked.size() - 1), [](const Result<void>&) {});
      client.send_to(server);
      server.send_to(client);
    }
    meddler.pause.reset();
    server.wire.block_outbound(false);
    exchange(client, server);
    server.wire.close();
    exchange(client, server);
    server.wire.advance(1min);

    ASSERT_FALSE(server.is_open());
    ASSERT_EQ(meddler.unfinished, 0);
    ASSERT_TRUE(asked.starts_with(server.data));
    ASSERT_TRUE(meddler.written.starts_with(client.data));
    ASSERT_TRUE(client.data.starts_with(meddler.sent));
    const bool got_close_notify = std::ranges::count(client.events, "finished") > 0;
    ASSERT_TRUE(!got_close_notify || client.data == meddler.sent);
    ASSERT_THAT(client.errors, ::testing::Not(::testing::Contains(Errc::tls_error)));
  }
}

TEST(TlsReentry, AFlushFromInsideAWriteOfRecordsDoesNotOvertakeThem) {
  struct FlushFirst : OutboundHandler<Bytes> {
    void write(Context& ctx, Bytes data, Completion&& done) override {
      ctx.channel().flush();
      ctx.write(std::move(data), std::move(done));
    }
  };
  Pair pair;
  Pipeline& pipeline = pair.client.wire.pipeline();
  pipeline.add_first<FlushFirst>();
  // One of them fills a record, and leaves a rest for the flush.
  const std::string piece(1000, 'x');
  for (int i = 0; i < 100; ++i) pipeline.write(bytes_of(piece));
  pair.run();
  EXPECT_EQ(pair.server.error(), "");
  EXPECT_EQ(pair.server.data.size(), 100 * piece.size());
}

}  // namespace
}  // namespace seine::test
