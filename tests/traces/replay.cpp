#include "traces/replay.hpp"

namespace seine::test {
namespace {

/// More than the longest chain in any scenario. A send on loopback takes one turn at most.
constexpr int turns_to_settle = 10;

class Sink final : public InboundHandler<Bytes> {
 public:
  Sink(std::vector<std::string>& reads, std::size_t& bursts) : reads_(reads), bursts_(bursts) {}

  void channel_read(Context& /*ctx*/, Bytes data) override { reads_.emplace_back(data.view()); }
  void channel_read_complete(Context& /*ctx*/) override { ++bursts_; }

 private:
  std::vector<std::string>& reads_;
  std::size_t& bursts_;
};

}  // namespace

SEINE_ON_EVERY_BACKEND(Replay);
SEINE_ON_EVERY_BACKEND(ReplayWithDefaults);

void Replay::SetUp() {
  BackendTest::SetUp();
  if (!IsSkipped()) loop.emplace(loop_options());
}

void Replay::TearDown() {
  if (!loop) return;
  settle();
  trace.verify();
}

void Replay::unlogged(const std::function<void()>& set_up) {
  settle();
  trace.mute(true);
  set_up();
  settle();
  trace.mute(false);
}

Channel Replay::bind_unlogged(const ServerBootstrap& bootstrap) {
  std::optional<Channel> server;
  unlogged([&] { server = loop->run_until(bootstrap.bind(loopback())); });
  return *server;
}

void Replay::accept(const Initializer& initializer, const ChannelOptions& options) {
  if (!boss) boss.emplace(group_options());
  child.reset();
  const Channel server = ServerBootstrap{}
                             .group(*boss, *loop)
                             .child_options(options)
                             .child_handler([this, initializer](Pipeline& pipeline) {
                               child = pipeline.channel();
                               initializer(pipeline);
                               pipeline.add_last<Sink>(reads, bursts);
                             })
                             .bind(loopback())
                             .get();
  peer = Peer::connect(server.local_address());
  drive_until(*loop, [this] { return child.has_value(); });
}

void Replay::accept_unlogged(const ChannelOptions& options, const Recorder::Script& script) {
  unlogged(
      [&] { accept([&](Pipeline& p) { add_recorder(p, trace, "child A", script); }, options); });
}

Subject Replay::connection() {
  const auto open = [this](const Initializer& initializer) {
    unlogged([&] { accept(initializer); });
    return *child;
  };
  const auto feed = [this](std::string_view input) {
    const std::size_t before = bursts;
    peer->send(input);
    drive_until(*loop, [&] { return bursts > before; });
    settle();
  };
  const auto close = [this] {
    child->close();
    settle();
  };
  return {.open = open, .feed = feed, .close = close};
}

Recorder::Script Replay::watching_close() {
  const auto listen = [this](Context& ctx) { watch("close_future", ctx.channel().close_future()); };
  return {.on = {{"handler_added", listen}}};
}

void Replay::step(int number) {
  settle();
  trace.log("step " + std::to_string(number));
}

void Replay::step(int number, const std::function<void()>& task) {
  step(number);
  loop->run_until(loop->submit(task));
  settle();
}

void Replay::await(const std::string& line, std::size_t count) {
  drive_until(*loop, [&] { return trace.count(line) >= count; });
  settle();
}

void Replay::settle() {
  for (int turn = 0; turn < turns_to_settle; ++turn) loop->poll();
}

void Replay::check(const std::string& what, bool value) {
  trace.log("check " + what + ' ' + describe(value));
}

void Replay::check_call(const std::string& what, const std::function<void()>& action) try {
  action();
  trace.log("check " + what + " ok");
} catch (const Exception& exception) {
  trace.log("check " + what + " error " + describe(exception.error()));
}

void Replay::check_peer_received(std::size_t count) {
  trace.log("check peer_received \"" + peer->receive(count) + '"');
}

void Replay::check_peer_received_to_end() {
  trace.log("check peer_received \"" + peer->receive_to_end() + "\" eof");
}

Completion Replay::logged(const std::string& name) {
  return [this, name](const Result<void>& outcome) {
    trace.log("future " + name + ' ' + describe(outcome));
  };
}

void Replay::watch(const std::string& name, const std::function<void(Completion)>& operation) {
  Promise<void> promise(*loop);
  const Future<void> future = promise.future();
  operation(std::move(promise));
  watch(name, future);
}

}  // namespace seine::test
