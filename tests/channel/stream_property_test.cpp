// Random writes from all the places that can make one.

#include <rapidcheck.h>

#include <algorithm>
#include <numeric>

#include "channel/stream_fixture.hpp"

namespace seine::test::stream {
namespace {

enum class Step { write, encode, flush, turn, receive, count };

/// When a step runs: in the script, or from the callback that comes next.
enum class Trigger { script, completion, writability, count };

struct Action {
  Step step;
  Trigger trigger;
  std::size_t size;
  bool observed;
};

void showValue(const Action& action, std::ostream& out) {  // NOLINT: RapidCheck's name
  out << "step " << static_cast<int>(action.step) << " trigger " << static_cast<int>(action.trigger)
      << " size " << action.size << " observed " << action.observed;
}

template <class Enum>
rc::Gen<Enum> any_of() {
  return rc::gen::cast<Enum>(rc::gen::inRange(0, static_cast<int>(Enum::count)));
}

rc::Gen<Action> any_action() {
  // Around each size at which a write takes another path.
  const auto size = rc::gen::weightedOneOf<std::size_t>({
      {10, rc::gen::inRange<std::size_t>(0, 40)},
      {5, rc::gen::inRange<std::size_t>(1000, 1050)},
      {3, rc::gen::inRange<std::size_t>(0, 80 * kib)},
      {1, rc::gen::inRange<std::size_t>(250 * kib, 270 * kib)},
  });
  return rc::gen::resize(100, rc::gen::construct<Action>(any_of<Step>(), any_of<Trigger>(), size,
                                                         rc::gen::arbitrary<bool>()));
}

/// Plays actions on a connection, and keeps what must come of them.
struct Player {
  void play(const Action& action) {
    if (action.step == Step::flush) return connection.channel.flush();
    static const std::string text = pattern(512 * kib);
    static const Bytes block = Bytes::from_static(text);
    const Bytes part = block.slice(expected.size() % (128 * kib), action.size);

    if (action.step == Step::encode) expected += TwoPartEncoder::header(part.view());
    expected += part.view();
    Completion done;
    if (action.observed) {
      done = [this, index = issued++, end = expected.size()](const Result<void>& outcome) {
        if (outcome && connection.channel.bytes_sent() >= end) completed.push_back(index);
        play_next(Trigger::completion);
      };
    }
    if (action.step == Step::encode) {
      connection.channel.write(std::string(part.view()), std::move(done));
    } else {
      connection.channel.write(Bytes(part), std::move(done));
    }
  }

  void play_next(Trigger trigger) {
    std::deque<Action>& actions = waiting[trigger];
    for (int i = 0; i < 2 && !actions.empty(); ++i) {
      const Action action = actions.front();
      actions.pop_front();
      play(action);
    }
  }

  Connection connection;
  std::map<Trigger, std::deque<Action>> waiting = {};
  std::string expected = {};
  std::size_t issued = 0;
  std::vector<std::size_t> completed = {};
};

class StreamProperty : public StreamTest {
 protected:
  void check(const std::vector<Action>& actions, std::size_t mark, bool holds, bool closes) {
    Player player{accept({.low_water_mark = mark / 2, .high_water_mark = mark}, [&](Pipeline& p) {
      if (holds) p.add_last<HoldUntilFlush>();
      p.add_last<TwoPartEncoder>();
    })};
    auto& [channel, peer] = player.connection;
    on_event = [&](Context&, const std::string&) { player.play_next(Trigger::writability); };
    // However the check ends, nothing may refer to the player after it.
    const std::shared_ptr<void> clean_up(nullptr, [&](void*) {
      player.waiting.clear();
      channel.abort();
      await("removed");
      on_event = {};
    });

    std::string arrived;
    for (const Action& action : actions) {
      if (action.step == Step::turn) {
        loop().poll();
      } else if (action.step == Step::receive) {
        arrived += peer.receive_some(action.size + 1);
      } else if (action.trigger == Trigger::script) {
        player.play(action);
      } else {
        player.waiting[action.trigger].push_back(action);
      }
      RC_ASSERT(!channel.is_writable() || channel.pending_bytes() <= mark);
    }

    if (closes) {
      player.waiting.clear();
      channel.close();
      arrived += peer.receive_to_end();
    } else {
      until([&] {
        arrived += peer.receive_some();
        return arrived.size() >= player.expected.size() &&
               player.completed.size() >= player.issued && channel.is_writable();
      });
    }
    RC_ASSERT(arrived.compare(player.expected) == 0);
    std::vector<std::size_t> in_order(player.issued);
    std::iota(in_order.begin(), in_order.end(), 0);
    RC_ASSERT(player.completed == in_order);
  }
};
SEINE_ON_EVERY_BACKEND(StreamProperty);

// W1, W3, W5, W6, X2, X4
TEST_P(StreamProperty, RandomWritesArriveInOrderAndCompleteOnce) {
  rc::detail::TestParams parameters;
  parameters.seed = 20'240'611;
  parameters.maxSuccess = 80;
  const auto result = rc::detail::checkTestable(
      [&] {
        const auto actions = *rc::gen::container<std::vector<Action>>(any_action());
        const auto mark = *rc::gen::element<std::size_t>(0, 50, 3000, 64 * kib);
        const bool holds = *rc::gen::arbitrary<bool>();
        check(actions, mark, holds, *rc::gen::arbitrary<bool>());
      },
      rc::detail::TestMetadata(), parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

}  // namespace
}  // namespace seine::test::stream
