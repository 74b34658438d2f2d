#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "real_use/rpc_simulation.hpp"
#include "support/program.hpp"

namespace seine::test::rpc_client_test {
namespace {

using namespace std::chrono_literals;
using examples::rpc::max_body_size;
using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::Eq;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::StartsWith;
using Call = RpcSimulation::Call;

// In the simulator.

/// A simulated loop's turn may come 5 ms late.
constexpr Duration lateness = 10ms;

void with_seeds(const std::function<void(std::uint64_t)>& test, std::uint64_t count = 20) {
  for_each_seed({.count = count, .has_failed = ::testing::Test::HasFailure}, test);
}

std::string said(const Result<Bytes>& reply) {
  return reply ? std::string(reply->view()) : reply.error().message();
}

Duration slow_if_told(const std::string& request) { return request == "slow" ? 30s : 0s; }

TEST(RpcCall, GetsItsOwnReplyWhateverTheOrder) {
  with_seeds([](std::uint64_t seed) {
    RpcSimulation rpc(seed);
    rpc.delay = [](const std::string& request) { return 1s - std::stoi(request) * 1ms; };
    for (int i = 0; i < 200; ++i) rpc.start(std::to_string(i), 2s);
    for (const Call& call : rpc.calls) EXPECT_EQ(said(rpc.finish(call)), "re:" + call.request);
    EXPECT_GT(rpc.overtakings, 100U);
    EXPECT_EQ(rpc.connections.size(), 1U);
  });
}

TEST(RpcCall, TimesOutAloneAndItsLateReplyIsDropped) {
  with_seeds([](std::uint64_t seed) {
    RpcSimulation rpc(seed);
    rpc.delay = [](const std::string& request) { return request == "late" ? 2s : 3s; };
    const Call& late = rpc.start("late", 1s);
    EXPECT_EQ(rpc.finish(late), failure(Errc::deadline_passed));
    EXPECT_EQ(said(late.reply), "no reply within 1 s");
    EXPECT_GE(late.took, 1s);
    EXPECT_EQ(said(rpc.call("next")), "re:next");
    EXPECT_EQ(rpc.connections.size(), 1U);
  });
}

TEST(RpcCall, FailsWithItsConnectionAndIsNotSentAgain) {
  with_seeds([](std::uint64_t seed) {
    RpcSimulation rpc(seed);
    rpc.delay = slow_if_told;
    const Call& lost = rpc.start("slow", 1h);
    rpc.simulation.run_for(1s);
    rpc.simulation.reset_connections(rpc.server_host, rpc.client_host);
    EXPECT_EQ(rpc.finish(lost), failure(Errc::closed_channel));
    EXPECT_THAT(said(lost.reply), AllOf(HasSubstr("lost before the reply"), HasSubstr("reset")));
    EXPECT_EQ(said(rpc.call("next")), "re:next");
    EXPECT_EQ(rpc.received["slow"], 1);
  });
}

TEST(RpcCall, WaitsForAConnectionAndIsNeverSentAfterItsDeadline) {
  with_seeds([](std::uint64_t seed) {
    RpcSimulation rpc(seed, {.max_calls = 4});
    rpc.simulation.set_faults({.refusals = 1});
    rpc.simulation.run_for(1s);
    for (int i = 0; i < 20; ++i) {
      const Result<Bytes>& reply = rpc.call("hasty", 1s);
      EXPECT_EQ(reply, failure(Errc::not_connected));
      EXPECT_THAT(said(reply), AllOf(StartsWith("not sent within 1 s"), HasSubstr("refused")));
    }
    const Call& patient = rpc.start("patient", 10s);
    rpc.simulation.set_faults({});
    EXPECT_EQ(said(rpc.finish(patient)), "re:patient");
    EXPECT_FALSE(rpc.received.contains("hasty"));
  });
}

TEST(RpcCall, CanBeCancelledAndThenFreesItsPlace) {
  RpcSimulation rpc(1, {.max_calls = 1});
  rpc.delay = slow_if_told;
  const Call& slow = rpc.start("slow", 1h);
  const Future<void> task = *rpc.last_started;
  EXPECT_EQ(said(rpc.call("one more")), "too many calls are under way: option max_calls is 1");
  task.cancel();
  EXPECT_EQ(rpc.finish(slow), failure(Errc::cancelled));
  EXPECT_EQ(said(rpc.call("next")), "re:next");
}

TEST(RpcCall, RefusesALongRequestAndKeepsTheConnection) {
  RpcSimulation rpc(1);
  EXPECT_EQ(rpc.call(std::string(max_body_size + 1, 'x')), failure(Errc::frame_too_long));
  EXPECT_EQ(said(rpc.call("")), "re:");
  EXPECT_EQ(rpc.connections.size(), 1U);
}

TEST(RpcConnection, BacksOffWhileItIsRefused) {
  RpcSimulation rpc(1, {.backoff = {.initial_delay = 1s, .max_delay = 8s, .jitter = 0}});
  rpc.simulation.set_faults({.refusals = 1});
  rpc.simulation.run_for(30s);
  rpc.simulation.set_faults({});
  // The attempts are at 0, 1, 3, 7, 15, 23 and 31 s.
  rpc.simulation.run_until([&] { return !rpc.connections.empty(); });
  EXPECT_EQ(std::chrono::floor<std::chrono::seconds>(rpc.simulation.elapsed()), 31s);
}

TEST(RpcConnection, IsGivenUpWhenItFallsSilent) {
  with_seeds([](std::uint64_t seed) {
    RpcSimulation rpc(seed, {.heartbeat = 1s});
    EXPECT_TRUE(rpc.call("first"));
    rpc.server_host.crash();
    // So long that the ping is stuck behind it.
    const Call& lost = rpc.start(std::string(max_body_size, 'x'), 1h);
    EXPECT_THAT(said(rpc.finish(lost)), HasSubstr("has not answered a ping within 1 s"));
    EXPECT_LE(lost.took, 2s + 2 * lateness);
    rpc.server_host.restart();
    EXPECT_EQ(said(rpc.call("next")), "re:next");
  });
}

TEST(RpcConnection, OutlastsIdlenessAndASlowCall) {
  RpcSimulation rpc(1, {.heartbeat = 1s});
  rpc.delay = slow_if_told;
  rpc.simulation.run_for(10min);
  EXPECT_EQ(said(rpc.call("slow", 1min)), "re:slow");
  EXPECT_EQ(rpc.connections.size(), 1U);
}

TEST(RpcConnection, QueuesLittleForAServerThatDoesNotRead) {
  RpcSimulation rpc(1, {.heartbeat = 1h});
  EXPECT_TRUE(rpc.call("first"));
  ReadPause pause = rpc.connections[0].pause_reading();
  const std::string request(100'000, 'x');
  for (int i = 0; i < 100; ++i) rpc.start(request, 1s);
  rpc.simulation.run_for(2s);
  EXPECT_EQ(said(rpc.calls.back().reply), "not sent within 1 s: the server is not reading");
  pause.reset();
  EXPECT_EQ(said(rpc.call("last")), "re:last");
  // Two sockets' buffers, the high water mark and one request.
  EXPECT_LE(rpc.received[request], 8);
}

TEST(RpcConnection, IgnoresAStrangeIdButEndsAtAFrameThatBreaksTheFormat) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {frame("12345678 for nobody"), "re:slow"},
      {frame("short"), "a frame has no id"},
      {"\x7f\xff\xff\xff", "max_length"}};
  for (const auto& [bytes, outcome] : cases) {
    RpcSimulation rpc(1);
    rpc.delay = slow_if_told;
    const Call& call = rpc.start("slow", 1h);
    rpc.simulation.run_for(1s);
    rpc.connections[0].edit_pipeline([&](Pipeline& pipeline) {
      pipeline.context<LengthFieldEncoder>().write(Bytes::copy_of(bytes));
    });
    EXPECT_THAT(said(rpc.finish(call)), HasSubstr(outcome));
    EXPECT_EQ(said(rpc.call("next")), "re:next");
  }
}

TEST(RpcConnection, ClosesWithTheClientWhichFailsItsCalls) {
  for (const double refusals : {0, 1}) {
    RpcSimulation rpc(1, {.max_calls = 2});
    rpc.simulation.set_faults({.refusals = refusals});
    rpc.delay = slow_if_told;
    // These two leave their ids in the queue, if there is no connection.
    for (const Duration timeout : {Duration(1s), Duration(1h)}) {
      rpc.start("slow", timeout);
      rpc.start("slow", timeout);
      rpc.simulation.run_for(2s);
    }
    rpc.destroy_client();
    rpc.simulation.run_for(5s);
    EXPECT_EQ(said(rpc.calls[2].reply), "the client was destroyed");
    EXPECT_EQ(said(rpc.calls[3].reply), "the client was destroyed");
    EXPECT_EQ(rpc.client_host.open_sockets(), 0U);
  }
}

TEST(RpcConnection, RefusesBadOptions) {
  const ManualLoop loop;
  const auto refusal = [&](const examples::rpc::ClientOptions& options) {
    return error_of([&] { examples::rpc::Client(loop, loopback(1), options); }).message();
  };
  EXPECT_THAT(refusal({.max_calls = 0}), HasSubstr("max_calls"));
  EXPECT_THAT(refusal({.heartbeat = {}}), HasSubstr("heartbeat"));
}

/// How many runs had each thing happen.
using Tally = std::map<std::string, std::uint64_t>;

void check_ending(const RpcSimulation& rpc, const Call& call) {
  SCOPED_TRACE(call.request.substr(0, 20) + ": " + said(call.reply).substr(0, 200));
  EXPECT_EQ(call.endings, 1);
  EXPECT_LE(call.took, call.timeout + lateness);
  const int times = rpc.received.contains(call.request) ? rpc.received.at(call.request) : 0;
  EXPECT_LE(times, call.reply == failure(Errc::not_connected) ? 0 : 1);
  if (call.reply) {
    EXPECT_TRUE(*call.reply == "re:" + call.request);
  } else if (call.reply.error() != Errc::closed_channel) {
    EXPECT_THAT(call.reply.error(), AnyOf(Eq(Errc::deadline_passed), Eq(Errc::not_connected)));
    EXPECT_GE(call.took, call.timeout);
  }
}

/// A minute of calls under every fault, and then calm. Gives the run's fingerprint.
std::uint64_t weather(std::uint64_t seed, Tally& tally) {
  RpcSimulation rpc(seed, {.heartbeat = 1s});
  SeededRandom& random = rpc.simulation.random();
  rpc.delay = [&](const auto&) { return random.between(0ms, random.chance(0.1) ? 3s : 300ms); };
  rpc.simulation.set_faults({.resets = 0.005,
                             .refusals = 0.3,
                             .failed_lookups = 0.1,
                             .partition_every = 15s,
                             .max_partition = 6s,
                             .crash_every = 15s,
                             .max_downtime = 4s});
  while (rpc.simulation.elapsed() < 1min) {
    const std::string padding(random.between(0U, random.chance(0.02) ? 100'000U : 100U), '.');
    rpc.start(std::to_string(rpc.calls.size()) + padding, random.between(100ms, 2s));
    rpc.simulation.run_for(random.between(0ms, 200ms));
  }
  rpc.simulation.set_faults({});
  rpc.simulation.run_for(30s);
  EXPECT_EQ(said(rpc.call("after the storm")), "re:after the storm");

  std::string outcomes;
  for (const Call& call : rpc.calls) {
    check_ending(rpc, call);
    if (!call.reply) outcomes += said(call.reply) + '\n';
  }
  for (const char* fault : {"goes down", "is cut off", "connection reset", "connection refused"})
    tally[fault] += rpc.timeline.contains(fault) ? 1U : 0U;
  for (const char* outcome : {"no reply within", "not sent within", "lost before", "a ping"})
    tally[outcome] += outcomes.contains(outcome) ? 1U : 0U;
  tally["overtaken"] += rpc.overtakings > 0 ? 1U : 0U;
  return rpc.simulation.fingerprint();
}

TEST(RpcUnderFaults, EachCallEndsOnceAndInTimeAndServiceResumes) {
  constexpr std::uint64_t seeds = 200;
  std::uint64_t runs = 0;
  Tally tally;
  with_seeds(
      [&](std::uint64_t seed) {
        weather(seed, tally);
        ++runs;
      },
      seeds);
  // A seed that is replayed alone need not meet every fault.
  if (runs < seeds) return;
  for (const auto& [event, count] : tally) {
    EXPECT_GT(count, runs / 2) << event;
    RecordProperty(event, std::to_string(count));
  }
}

TEST(RpcUnderFaults, ASeedReplays) {
  std::uint64_t previous = 0;
  Tally tally;
  with_seeds(
      [&](std::uint64_t seed) {
        const std::uint64_t fingerprint = weather(seed, tally);
        EXPECT_EQ(weather(seed, tally), fingerprint);
        EXPECT_NE(std::exchange(previous, fingerprint), fingerprint);
      },
      10);
}

// The program.

class RpcProgram : public BackendTest {
 protected:
  static Program start(const Address& server, const Descriptor& input, const char* timeout = "20",
                       int output = -1) {
    return {"rpc_client",
            {"--host", "LocalHost", "--port", std::to_string(server.port()), "--timeout", timeout},
            {.environment = {"SEINE_TRANSPORT=" + std::string(to_string(GetParam()))},
             .input = input.get(),
             .output = output}};
  }

  void type(std::string_view text) const {
    ASSERT_EQ(::write(keyboard.write_end.get(), text.data(), text.size()), std::ssize(text));
  }

  /// The next frame that is no ping, without its length.
  static std::string next_call(Peer& peer) {
    for (;;) {
      std::string call = peer.receive(Bytes::copy_of(peer.receive(4)).peek<std::uint32_t>());
      if (call != std::string(8, '\0')) return call;
      peer.send(frame(call));
    }
  }

  Pipe keyboard;
};
SEINE_ON_EVERY_BACKEND(RpcProgram);

TEST_P(RpcProgram, PrintsTheReplyToEachLine) {
  const Server server("frame_server", GetParam());
  const std::string odd("%s\0\r\xff", 5);
  std::string lines;
  for (int i = 0; i < 3000; ++i) lines += "line " + std::to_string(i) + '\n';
  const Descriptor input = temporary_file(lines + "crlf\r\n\n\r\n" + odd + "\nunfinished");
  Program client = start(server.address(), input);
  EXPECT_EQ(client.wait(), 0);
  EXPECT_TRUE(client.output() == lines + "crlf\n\n\n" + odd + "\nunfinished\n");
  EXPECT_EQ(client.errors(), "");
}

TEST_P(RpcProgram, NamesALineThatIsTooLongAndGoesOn) {
  const Server server("frame_server", GetParam());
  const std::string longest(max_body_size, 'x');
  const Descriptor input =
      temporary_file(longest + "\r\n" + longest + "x\n" + longest + longest + "\nlast\n");
  Program client = start(server.address(), input);
  EXPECT_EQ(client.wait(), 1);
  EXPECT_TRUE(client.output() == longest + "\nlast\n");
  EXPECT_EQ(client.errors(),
            "rpc_client: line 2: the line is longer than 1048568 bytes\n"
            "rpc_client: line 3: the line is longer than 1048568 bytes\n");
}

TEST_P(RpcProgram, Has64CallsInFlightAndPrintsTheirRepliesInOrder) {
  PeerListener listener;
  std::string lines;
  for (int i = 0; i < 65; ++i) lines += std::to_string(i) + '\n';
  Program client = start(listener.address(), temporary_file(lines));
  Peer server = listener.accept();
  std::vector<std::string> calls(64);
  std::ranges::generate(calls, [&] { return next_call(server); });
  EXPECT_FALSE(is_ready(server.descriptor(), {.read = true}, 50ms));
  for (; !calls.empty(); calls.pop_back()) server.send(frame(calls.back()));
  server.send(frame(next_call(server)));
  EXPECT_EQ(client.wait(), 0);
  EXPECT_EQ(client.output(), lines);
}

TEST_P(RpcProgram, NamesACallWhoseConnectionIsLost) {
  PeerListener listener;
  Program client = start(listener.address(), keyboard.read_end);
  Peer first = listener.accept();
  type("lost\n");
  next_call(first);
  first.close();
  Peer second = listener.accept();
  type("kept\n");
  second.send(frame(next_call(second)));
  keyboard.write_end = {};
  EXPECT_EQ(client.wait(), 1);
  EXPECT_EQ(client.output(), "kept\n");
  EXPECT_THAT(client.errors(),
              StartsWith("rpc_client: line 1: the connection was lost before the reply: "));
}

TEST_P(RpcProgram, GoesOnAfterARestartOfTheServer) {
  std::optional<Server> server(std::in_place, "frame_server", GetParam());
  const Address address = server->address();
  Program client = start(address, keyboard.read_end);
  type("before\n");
  client.await_output("before\n");
  // It stops only when the client has seen the end, and has closed too.
  server->stop();
  type("meanwhile\n");
  server.emplace("frame_server", GetParam(),
                 Words{"--threads", "1", "--port", std::to_string(address.port())});
  type("after\n");
  keyboard.write_end = {};
  EXPECT_EQ(client.wait(), 0) << client.errors();
  EXPECT_EQ(client.output(), "before\nmeanwhile\nafter\n");
}

TEST_P(RpcProgram, NamesEachCallThatTimesOut) {
  const PeerListener refusing(std::nullopt);
  Program client = start(refusing.address(), temporary_file("a\nb\n"), "50MS");
  EXPECT_EQ(client.wait(), 1);
  EXPECT_EQ(client.output(), "");
  EXPECT_THAT(client.errors(), MatchesRegex("rpc_client: line 1: not sent within 50 ms: [^\n]+\n"
                                            "rpc_client: line 2: not sent within 50 ms: [^\n]+\n"));
}

TEST_P(RpcProgram, FailsWhenNobodyReadsItsOutput) {
  const Server server("frame_server", GetParam());
  Pipe output;
  output.read_end = {};
  Program client = start(server.address(), keyboard.read_end, "20", output.write_end.get());
  type("a\nb\n");
  client.expect_failure("write standard output");
}

TEST(RpcFlags, AreRefusedWithTheirCause) {
  for (const char* timeout : {"0", "-1", "soon", "1.2.3", "nan", "5 min", ""})
    Program("rpc_client", {"--port", "1", "--timeout", timeout}).expect_failure("--timeout");
  Program("rpc_client", {}).expect_failure("--port");
  Program("rpc_client", {"--port", "1", "--host", "no such"}).expect_failure("no such");
}

}  // namespace
}  // namespace seine::test::rpc_client_test
