// The trace of the idle and read time-out handlers.

#include <seine/handler/idle_state.hpp>
#include <seine/handler/timeout.hpp>

#include "traces/replay.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

// T2 T3 T4
TEST_P(Replay, IdleState) {
  const std::string first = "user_event reader_idle first";
  Recorder::Script script{.except = {"channel_read_complete", "read_request"}};
  script.on["user_event reader_idle repeat"] = [this](Context&) { peer->send("x"); };
  script.on[first] = [firsts = 0](Context& ctx) mutable {
    if (++firsts == 2) ctx.pipeline().remove<IdleStateHandler>();
  };
  accept_unlogged({}, script);
  step(1, [&] {
    child->pipeline().add_first<IdleStateHandler>(IdleStateOptions{.reader_idle = 50ms});
  });
  await("child A " + first, 2);
  step(2, [&] { child->pipeline().add_first<ReadTimeoutHandler>(50ms); });
  await("child A handler_removed");
}

}  // namespace
}  // namespace seine::test
