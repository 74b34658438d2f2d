// Tasks, their groups, queues and deadlines, and streams.

#include <chrono>
#include <cstddef>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>

#include <seine/seine.hpp>
#include <seine/testing.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

static_assert(std::is_class_v<Task<int>::promise_type>);

Task<int> after(Duration delay, int value) {
  co_await sleep_for(delay);
  co_return value;
}

Task<Result<void>> nap(Duration span) { return sleep_for(span); }

Task<> check_time() {
  const EventLoop loop = this_task::loop();
  const TimePoint start = loop.now();
  Task<int> task = after(1s, 42);
  check(static_cast<bool>(task));
  const int value = co_await std::move(task);
  check(value == 42 && loop.now() >= start + 1s);
  check(co_await sleep_until(start + 1min));
  check(co_await yield());
  check(loop.now() >= start + 1min && !this_task::is_cancelled());

  const Result<void> late = co_await with_deadline(1s, sleep_for(1h));
  check(fails_with(Errc::deadline_passed, late));
  const Result<int> timely = co_await with_deadline(loop.now() + 1h, after(1s, 7));
  check(timely == 7);
  const Result<void> protected_sleep = co_await with_deadline(1s, shielded(sleep_for(2s)));
  check(protected_sleep);
}

Task<> check_groups() {
  TaskGroup group;
  const Future<int> one = group.spawn(after, 2s, 1);
  const Future<int> two = group.spawn(after, 1s, 2);
  check(group.size() == 2);
  check(co_await group.join());
  check(one.get() + two.get() == 3);

  group.spawn(nap, 1h);
  group.spawn(nap, 1s);
  const Result<std::size_t> winner = co_await group.join_first();
  check(winner == 1U);

  const Future<void> cut_short = group.spawn(nap, 1h);
  group.cancel();
  co_await group.join();
  check(fails_with(Errc::cancelled, cut_short.result()));
}

Task<> check_queue() {
  const Queue<std::string> queue(2);
  std::string first = "one";
  check(co_await queue.push(moved(first)));
  check(queue.try_push("two") && queue.size() == 2);
  check(fails_with(std::errc::operation_would_block, queue.try_push("three")));
  queue.close();
  const Result<std::string> popped = co_await queue.pop();
  check(popped == "one" && queue.try_pop() == "two");
  const Result<std::string> end = co_await queue.pop();
  check(fails_with(Errc::end_of_stream, end));
}

Task<> check_elsewhere(EventLoop other) {
  const auto work = [] { return 42; };
  const Result<int> in_group = co_await offload(work);
  const OffloadPool pool;
  const Result<int> in_pool = co_await offload(pool, work);
  const Result<int> visited = co_await run_on(other, after, 0s, 42);
  const Result<int> awaited = co_await other.submit(work);
  check(in_group == 42 && in_pool == 42 && visited == 42 && awaited == 42);
}

Task<> echo(Stream<Bytes> peer, std::string prefix) {
  while (const Result<Bytes> line = co_await peer.read()) {
    co_await peer.write(Bytes::copy_of(prefix + std::string(line->view())));
  }
}

struct Greeter {
  [[nodiscard]] Task<> converse(Stream<Bytes> peer) const { return echo(std::move(peer), prefix); }

  std::string prefix;
};

void add_lines(Pipeline& pipeline) {
  pipeline.add_last<LineDecoder>();
  pipeline.add_last<LineEncoder>();
}

Task<> talk(Result<Stream<Bytes>> connected, std::string expected) {
  Stream<Bytes> peer = std::move(connected).value();
  check(co_await peer.write(Bytes::from_static("hi")));
  const Result<Bytes> reply = co_await peer.read();
  check(reply.value() == expected && !peer.has_ended());
  check(co_await peer.channel().shutdown_output());
  const Result<Bytes> end = co_await peer.read();
  check(fails_with(Errc::end_of_stream, end) && peer.has_ended());
}

Task<> check_streams() {
  const StreamOptions options{
      .max_queued_messages = 4, .max_queued_bytes = 4096, .cancel_on_close = true};
  ServerBootstrap server;
  server.group(this_task::loop()).child_handler([&](Pipeline& pipeline) {
    add_lines(pipeline);
    serve(pipeline, options, echo, std::string("tcp "));
  });
  const Result<Channel> listener = co_await server.bind("127.0.0.1", 0);
  server.child_handler([](Pipeline& pipeline) {
    add_lines(pipeline);
    serve(pipeline, echo, std::string("local "));
  });
  check(co_await server.bind("local:echo"));

  server.child_handler([](Pipeline& pipeline) {
    add_lines(pipeline);
    serve(pipeline, StreamOptions(), &Greeter::converse, Greeter{"member "});
  });
  check(co_await server.bind("local:member"));

  const Bootstrap lines = Bootstrap{}.handler(add_lines);
  const Endpoint remote = listener.value().local_address();
  co_await talk(co_await connect_stream<Bytes>(lines, remote, options), "tcp hi");
  co_await talk(co_await connect_stream<Bytes>(lines, "127.0.0.1", remote.port()), "tcp hi");
  co_await talk(co_await connect_stream<Bytes>(lines, "local:echo"), "local hi");
  co_await talk(co_await connect_stream<Bytes>(lines, "local:member"), "member hi");

  const auto open = [](const EventLoop& loop, const Initializer& tail) {
    const auto fill = [tail](Pipeline& pipeline) {
      add_lines(pipeline);
      tail(pipeline);
    };
    return Bootstrap{}.group(loop).handler(fill).connect("local:echo");
  };
  co_await talk(co_await open_stream<Bytes>(open), "local hi");
}

struct Delay : InboundHandler<int> {
  void channel_read(Context& ctx, int number) override {
    spawn(ctx, [&ctx, number]() -> Task<> { ctx.write(co_await after(1s, number)); });
  }
};

void check_in_virtual_time() {
  EmbeddedChannel test([](Pipeline& p) { p.add_last<Delay>(); });
  for (const auto function : {check_time, check_groups, check_queue}) {
    const Future<void> done = spawn(test.loop(), function);
    test.advance(10min);
    done.get();
  }

  test.write_inbound(7);
  test.advance(2s);
  check(test.read_outbound<int>() == 7);

  Stream<Bytes> stream(test.pipeline());
  stream.detach();
  test.write_inbound(Bytes::from_static("past the stream"));
  check(test.read_inbound<Bytes>() == "past the stream");
}

void check_all() {
  check_in_virtual_time();
  const EventLoopGroup loops{2};
  spawn(loops[0], check_elsewhere, loops[1]).get();
  spawn(loops[0], check_streams).get();
}

}  // namespace

int main() { check_all(); }
