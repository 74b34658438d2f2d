// Contexts for the examples in the headers of loop, bootstrap, coro, dns and testing.

// GCC takes an included snippet for a header, where it warns of a lambda in a coroutine's frame.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

#include <gtest/gtest.h>

#include <cstdio>

#include "context.hpp"

using namespace seine;
using namespace std::chrono_literals;

namespace loop_headers {
void shed_load();
bool draw_frame();
std::string read_file(const std::string& path);
void send_heartbeat();
void page_someone(const std::string& text);

void event_loop_example(const EventLoop& loop) {
#include "snippets/seine/loop/event_loop/EventLoop.inc"
}
void event_loop_group_example() {
#include "snippets/seine/loop/event_loop_group/EventLoopGroup.inc"
}
void future_example(const Bootstrap& bootstrap) {
#include "snippets/seine/loop/future/Future.inc"
}
void promise_example(const EventLoop& loop) {
#include "snippets/seine/loop/future/Promise.inc"
}
void loop_stats_example(const EventLoopGroup& workers) {
#include "snippets/seine/loop/loop_stats/LoopStats.inc"
}
void manual_loop_example(const Initializer& init, const Address& address) {
#include "snippets/seine/loop/manual_loop/ManualLoop.inc"
}
void offload_pool_example(const EventLoop& loop) {
#include "snippets/seine/loop/offload_pool/OffloadPool.inc"
}
struct Heart {
  EventLoop loop;
#include "snippets/seine/loop/timer/Timer.inc"
};
#include "snippets/seine/loop/watchdog/Stall.inc"
void watchdog_options_example() {
#include "snippets/seine/loop/watchdog/WatchdogOptions.inc"
}
}  // namespace loop_headers

namespace bootstrap_headers {
using Client = SomeHandler;
using Echo = SomeHandler;
using ReplyDecoder = SomeHandler;
using Tls = SomeHandler;
struct Reply {};
Reply call(const Channel& channel, const Bytes& request);
void use(Result<Lease> lease);
void add_client(Pipeline& pipeline);
void add_subscriber(Pipeline& pipeline);

void backoff_example(Timer& timer) {
#include "snippets/seine/bootstrap/backoff/Backoff.inc"
}
void bootstrap_example(EventLoopGroup& loops) {
#include "snippets/seine/bootstrap/bootstrap/Bootstrap.inc"
}
void connection_pool_example(EventLoopGroup& workers, Context& ctx, const Endpoint& upstream) {
#include "snippets/seine/bootstrap/connection_pool/ConnectionPool.inc"
}
void datagram_bootstrap_example(EventLoopGroup& loops) {
#include "snippets/seine/bootstrap/datagram_bootstrap/DatagramBootstrap.inc"
}
void lease_example(const ConnectionPool& pool, const PoolKey& key, const Bytes& request) {
#include "snippets/seine/bootstrap/lease/Lease.inc"
}
void pool_guard_example(Pipeline& pipeline) {
#include "snippets/seine/bootstrap/pool_guard/PoolGuard.inc"
}
void reconnector_example(EventLoopGroup& loops, const Endpoint& upstream, const Bytes& update) {
#include "snippets/seine/bootstrap/reconnector/Reconnector.inc"
}
void server_bootstrap_example(EventLoopGroup& boss, EventLoopGroup& workers) {
#include "snippets/seine/bootstrap/server_bootstrap/ServerBootstrap.inc"
}
void take_activated_sockets_example(const ServerBootstrap& bootstrap) {
#include "snippets/seine/bootstrap/socket_activation/take_activated_sockets.inc"
}
void resolver_example(EventLoopGroup& loops, const Initializer& init) {
#include "snippets/seine/dns/resolver/Resolver.inc"
}
}  // namespace bootstrap_headers

namespace task_header {
extern EventLoop loop;
#include "snippets/seine/coro/task/Task.inc"
}  // namespace task_header

namespace coro_headers {
struct Database {};
struct Job {};
struct Page {};
Future<Channel> dial(const EventLoop& loop, Initializer initializer);
Task<> roll_back(Database& database);
std::string read_file(const std::string& path);
void run(const Job& job);
void send_heartbeat();
Task<int> count_lines(std::string host);
Task<int> count_users();
Task<Bytes> answer(Bytes query);
Task<Page> fetch(std::string url);
void compare(const Page& left, const Page& right);

#include "snippets/seine/coro/stream/Stream.inc"
Task<> open_stream_example() {
#include "snippets/seine/coro/connect/open_stream.inc"
}
Task<> connect_stream_example() {
#include "snippets/seine/coro/connect/connect_stream.inc"
}
Task<> with_deadline_example(Stream<Bytes> peer) {
#include "snippets/seine/coro/deadline/with_deadline.inc"
}
Task<> shielded_example(Database database) {
#include "snippets/seine/coro/deadline/shielded.inc"
}
Task<> moved_example(Stream<http::Request, http::Response> peer, Bytes page) {
#include "snippets/seine/coro/moved/moved.inc"
}
Task<> offload_example(std::string path) {
#include "snippets/seine/coro/offload/offload.inc"
}
Task<> run_on_example(EventLoopGroup& loops, std::size_t shard) {
#include "snippets/seine/coro/offload/run_on.inc"
}
Task<> queue_example(Job job) {
#include "snippets/seine/coro/queue/Queue.inc"
}
void serve_example(ServerBootstrap& bootstrap) {
#include "snippets/seine/coro/serve/serve.inc"
}
struct Client : std::enable_shared_from_this<Client> {
  Task<> converse(Stream<Bytes> peer);
  void attach(Pipeline& pipeline) {
#include "snippets/seine/coro/serve/serve.2.inc"
  }
};
Task<> sleep_for_example() {
#include "snippets/seine/coro/sleep/sleep_for.inc"
}
void spawn_example(EventLoopGroup& loops) {
#include "snippets/seine/coro/spawn/spawn.inc"
}
struct Answerer : InboundHandler<Bytes> {
  void channel_read(Context& ctx, Bytes query) override {
#include "snippets/seine/coro/spawn/spawn.2.inc"
  }
};
Task<> task_group_example(std::string first_url, std::string second_url) {
#include "snippets/seine/coro/task_group/TaskGroup.inc"
}
}  // namespace coro_headers

namespace testing_headers {
void add_echo(Pipeline& pipeline);
void add_client(Pipeline& pipeline);
void check_recovery(Simulation& simulation);

void verify_decoder_example() {
#include "snippets/seine/testing/decoder_verifier/verify_decoder.inc"
}
void embedded_channel_example() {
#include "snippets/seine/testing/embedded_channel/EmbeddedChannel.inc"
}
void for_each_seed_example() {
#include "snippets/seine/testing/seeds/for_each_seed.inc"
}
void simulation_example(std::uint64_t seed) {
#include "snippets/seine/testing/simulation/Simulation.inc"
}
}  // namespace testing_headers
