// Heap allocations of the real servers, counted by a preloaded library.

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "support/program.hpp"
#include "support/udp_peer.hpp"

namespace seine::test {
namespace {

class Allocations : public BackendTest {
 protected:
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "a sanitizer has replaced the allocator";
    BackendTest::SetUp();
    counter_ = Descriptor(::mkstemp(path_.data()));
    ASSERT_EQ(::ftruncate(counter_.get(), sizeof(std::uint64_t)), 0);
  }

  void TearDown() override { ::unlink(path_.c_str()); }

  [[nodiscard]] Server start(const char* name, const char* threads = "1") const {
    return {name,
            GetParam(),
            {"--threads", threads},
            {.environment = {"LD_PRELOAD=" SEINE_ALLOCATION_COUNTER,
                             "ALLOCATION_COUNT_FILE=" + path_}}};
  }

  /// The fewest allocations in any of a few runs of `work`. The first warms the server. A later one
  /// may find the pool trimmed, or more blocks in use at once than before, but one allocation for
  /// each message would show in them all.
  std::uint64_t when_warm(const std::function<void()>& work) const {
    std::uint64_t fewest = UINT64_MAX;
    for (int run = 0; run < 12 && fewest > 0; ++run) {
      const std::uint64_t before = count();
      work();
      fewest = std::min(fewest, count() - before);
    }
    return fewest;
  }

  /// The same, for `rounds` round trips of `bytes`.
  std::uint64_t when_warm(Peer& peer, const std::string& bytes, int rounds) const {
    return when_warm([&] {
      for (int i = 0; i < rounds; ++i) ASSERT_TRUE(round_trip(peer, bytes));
    });
  }

 private:
  [[nodiscard]] std::uint64_t count() const {
    std::uint64_t value = 0;
    EXPECT_EQ(::pread(counter_.get(), &value, sizeof value, 0), 8);
    return value;
  }

  std::string path_ = std::filesystem::temp_directory_path() / "seine-allocations-XXXXXX";
  Descriptor counter_;
};
SEINE_ON_EVERY_BACKEND(Allocations);

// The control: a connection does allocate.
TEST_P(Allocations, AreSeenByTheCounter) {
  const Server server = start("echo_server");
  const auto connect_ten = [&] {
    for (int i = 0; i < 10; ++i) {
      Peer peer = server.connect();
      ASSERT_TRUE(round_trip(peer, "ping"));
    }
  };
  EXPECT_GE(when_warm(connect_ten), 10U);
}

TEST_P(Allocations, AreNoneForSingleMessages) {
  for (const char* name : echoing_servers) {
    const Server server = start(name, "2");
    Peer peer = server.connect();
    for (const std::size_t size : {1U, 1000U, 20'000U}) {
      EXPECT_EQ(when_warm(peer, frame(pattern(size)), 100), 0U) << name << ' ' << size;
    }
  }
}

TEST_P(Allocations, AreNoneForRedisCommandsOnOneLoop) {
  if (GetParam() == Transport::kqueue) GTEST_SKIP() << "libkqueue allocates for each filter";
  const Server server = start("kv_server");
  Peer peer = server.connect();
  const auto set_and_get = [&] {
    for (int i = 0; i < 100; ++i) {
      peer.send("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1\r\nv\r\n*2\r\n$3\r\nGET\r\n$1\r\nk\r\n");
      ASSERT_EQ(peer.receive(12), "+OK\r\n$1\r\nv\r\n");
    }
  };
  EXPECT_EQ(when_warm(set_and_get), 0U);
}

TEST_P(Allocations, AreNoneForPipelinedMessages) {
  if (GetParam() == Transport::kqueue) GTEST_SKIP() << "libkqueue allocates for each filter";
  std::string batch;
  for (std::size_t i = 0; i < 500; ++i) batch += frame(pattern(i % 7 == 0 ? 1500 : i));
  for (const char* name : echoing_servers) {
    const Server server = start(name);
    Peer peer = server.connect();
    EXPECT_EQ(when_warm(peer, batch, 20), 0U) << name;
  }
}

TEST_P(Allocations, AreNoneForHttpRequests) {
  if (!std::filesystem::exists(example_path("http_server"))) GTEST_SKIP() << "built without HTTP";
  const Server server = start("http_server");
  Peer peer = server.connect();
  const auto ask = [&] {
    for (int i = 0; i < 100; ++i) {
      peer.send("GET /plaintext HTTP/1.1\r\nHost: h\r\nAccept: */*\r\n\r\n");
      for (std::string reply; !reply.ends_with("World!");) reply += peer.receive(1);
    }
  };
  EXPECT_EQ(when_warm(ask), 0U);
}

TEST_P(Allocations, AreNoneForHttp2Requests) {
  using namespace std::string_literals;
  if (!std::filesystem::exists(example_path("http_server"))) GTEST_SKIP() << "built without HTTP";
  const Server server = start("http_server");
  Peer peer = server.connect();
  // With an empty SETTINGS, and a WINDOW_UPDATE.
  peer.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0\0\0\4\10\0\0\0\0\0\1\0\0\0"s);
  std::uint32_t id = 1;
  const auto ask = [&] {
    for (int i = 0; i < 100; ++i, id += 2) {
      // A HEADERS that ends its stream, with GET, http, the path and the authority.
      Buffer request;
      request.write("\0\0\21\1\5"s).write<std::uint32_t>(id).write("\x82\x86\4\12/plaintext\1\1h");
      peer.send(request.view());
      for (std::string reply; !reply.ends_with("World!");) reply += peer.receive(1);
    }
  };
  EXPECT_EQ(when_warm(ask), 0U);
}

TEST_P(Allocations, AreNoneForDatagrams) {
  const Server server = start("udp_echo_server");
  UdpPeer peer;
  const auto echo_bursts = [&] {
    for (int round = 0; round < 20; ++round) {
      const std::array sizes{0U, 1U, 100U, 1400U, 20'000U};
      for (const std::size_t size : sizes) peer.send(server.address(), pattern(size));
      for (const std::size_t size : sizes) ASSERT_EQ(peer.receive().size(), size);
    }
  };
  EXPECT_EQ(when_warm(echo_bursts), 0U);
}

TEST_P(Allocations, AreNoneForLargeMessagesThatFillTheSocket) {
  if (GetParam() == Transport::kqueue) GTEST_SKIP() << "libkqueue allocates for each filter";
  // More than a send buffer grows to, for a peer that reads slower than it writes.
  std::string batch;
  for (unsigned i = 0; i < 40; ++i) batch += frame(pattern(300'000, i));
  for (const char* name : echoing_servers) {
    const Server server = start(name);
    Peer peer = Peer::connect(server.address(), nullptr, 16 << 10);
    EXPECT_EQ(when_warm(peer, batch, 1), 0U) << name;
  }
}

}  // namespace
}  // namespace seine::test
