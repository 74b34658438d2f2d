// The handlers that come with Seine: time-outs, logging, chunked writes and traffic shaping.

#include <chrono>
#include <cstddef>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <seine/seine.hpp>
#include <seine/testing.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

static_assert(std::is_same_v<IdleStateHandler::Options, IdleStateOptions>);
static_assert(std::is_same_v<LoggingHandler::Options, LoggingOptions>);
static_assert(std::is_same_v<ChunkedWriteHandler::Options, ChunkedWriteOptions>);
static_assert(std::is_same_v<TrafficShaper::Options, TrafficShaperOptions>);

static_assert(std::is_class_v<IdleStateHandler::Emits>);
static_assert(std::is_class_v<ReadTimeoutHandler::Emits>);
static_assert(std::is_class_v<WriteTimeoutHandler::Emits>);
static_assert(std::is_class_v<LoggingHandler::Emits>);
static_assert(std::is_class_v<ChunkedWriteHandler::Emits>);
static_assert(std::is_class_v<TrafficShaper::Emits>);

struct Idleness : Handler {
  void user_event_triggered(Context& /*ctx*/, Message event) override {
    if (const auto* idle = event.get_if<IdleEvent>()) events.push_back(*idle);
  }

  std::vector<IdleEvent> events;
};

void check_idleness() {
  EmbeddedChannel test([](Pipeline& p) {
    p.add_last<IdleStateHandler>(
        {.reader_idle = 10s, .writer_idle = 13s, .all_idle = 16s, .observe_output = false});
  });
  const std::vector<IdleEvent>& events = test.pipeline().add_last<Idleness>().events;
  test.advance(21s);
  check(events.size() == 4);
  const IdleEvent first{.state = IdleState::reader_idle, .is_first = true};
  check(events[0].state == first.state && events[0].is_first && !(events[1] == first));
  check(events[1].state == IdleState::writer_idle && events[2].state == IdleState::all_idle);
  check(events[3].state == IdleState::reader_idle && !events[3].is_first);
}

void check_timeouts() {
  EmbeddedChannel silent([](Pipeline& p) { p.add_last<ReadTimeoutHandler>(30s); });
  silent.advance(29s);
  check(throws(Errc::read_timeout, [&] { silent.advance(2s); }) && !silent.channel().is_open());

  EmbeddedChannel deaf([](Pipeline& p) { p.add_last<WriteTimeoutHandler>(30s); });
  deaf.block_outbound(true);
  deaf.write_outbound(Bytes::from_static("unheard"),
                      [](const Result<void>& sent) { check(!sent); });
  check(throws(Errc::write_timeout, [&] { deaf.advance(31s); }) && !deaf.channel().is_open());
}

void check_logging() {
  std::string logged;
  set_log_sink([&](LogLevel /*level*/, std::string_view line) { logged += line; }, LogLevel::debug);
  {
    EmbeddedChannel test([](Pipeline& p) {
      p.add_last<LoggingHandler>(Named{"my wire"},
                                 LoggingOptions{.level = LogLevel::debug, .max_dump_bytes = 16});
    });
    test.write_inbound(Bytes::from_static("Hello"));
    check(test.read_inbound<Bytes>() == "Hello" && logged.contains("my wire"));
  }
  set_log_sink({});
  const std::string dump = hex_dump(Bytes::from_static("Hello").span(), 2);
  check(dump.contains("48 65") && !dump.contains("48 65 6c") && dump.ends_with('\n'));
}

void check_chunked_writes() {
  EmbeddedChannel test([](Pipeline& p) {
    p.add_last<ChunkedWriteHandler>({.chunk_size = 4, .copy_file_regions = true});
  });
  Promise<void> ready(test.loop());
  ChunkedSource::Pull pull = [&, pulls = 0](std::size_t /*size*/) mutable -> Result<Chunk> {
    ++pulls;
    if (pulls == 1) return Chunk(Bytes::from_static("one "));
    if (pulls == 2) return Chunk::not_yet(ready.future());
    if (pulls == 3) return Chunk(Buffer(Bytes::from_static("two ")));
    return Chunk::last(Bytes::from_static("three "));
  };
  test.write_outbound(ChunkedSource(std::move(pull)));
  test.write_outbound(ChunkedSource(std::make_unique<std::istringstream>("stream ")));
  std::ofstream("chunked.txt") << "file";
  test.write_outbound(ChunkedSource(FileRegion::open("chunked.txt").value()));
  check(test.read_outbound_bytes() == "one ");
  ready.set();
  test.run_pending_tasks();
  check(test.read_outbound_bytes() == "two three stream file");
}

void check_shaping() {
  const Rate rate{.bytes_per_second = 100, .burst = 10};
  const TrafficLimits limits{.read = Rate(), .write = rate};
  const TrafficLimiter uplink(limits);
  check(uplink.limits() == limits && uplink.limits().write == rate);
  uplink.set_limits({});

  EmbeddedChannel test;
  TrafficShaper& shaper = test.pipeline().add_last<TrafficShaper>(
      {.limits = limits, .overall = uplink, .slice_writes = true});
  test.write_outbound(Bytes::copy_of(std::string(1000, 'x')));
  test.advance(1s);
  const std::size_t early = test.read_outbound_bytes().size();
  check(early > 0 && early <= 110 && shaper.limits() == limits);
  shaper.set_limits({});
  test.advance(2s);
  check(early + test.read_outbound_bytes().size() == 1000);
}

}  // namespace

int main() {
  check_idleness();
  check_timeouts();
  check_logging();
  check_chunked_writes();
  check_shaping();
}
