#include <gmock/gmock.h>

#include <thread>

#include "base/report.hpp"
#include "support/backend_test.hpp"
#include "support/log_capture.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using ::testing::ElementsAre;

TEST(Log, DropsLinesBelowTheThreshold) {
  const LogCapture capture(LogLevel::warning);
  log(LogLevel::info, "a");
  log(LogLevel::warning, "b");
  log(LogLevel::error, "c");
  EXPECT_THAT(capture.lines(), ElementsAre("b", "c"));
}

TEST(Log, EscapesControlCharactersAndKeepsUtf8) {
  const LogCapture capture;
  log(LogLevel::info, "a\r\n\0\x1b\x7f caf\xc3\xa9"sv);
  EXPECT_THAT(capture.lines(), ElementsAre("a\\x0d\\x0a\\x00\\x1b\\x7f caf\xc3\xa9"));
}

TEST(Log, EscapesWhatIsNotUtf8AndWhatBreaksOrReordersALine) {
  const auto logged = [](std::string_view text) {
    const LogCapture capture;
    log(LogLevel::info, text);
    return capture.lines().at(0);
  };
  for (const char* kept : {"\u00a0", "\u0800", "\u2027", "\U00010000", "\U0010ffff"}) {
    EXPECT_EQ(logged(kept), kept);
  }
  EXPECT_EQ(logged("\xc2\x85"), "\\xc2\\x85") << "next line";
  EXPECT_EQ(logged("\xe2\x80\xa8"), "\\xe2\\x80\\xa8") << "line separator";
  EXPECT_EQ(logged("\xe2\x81\xa7_\xe2\x81\xa9"), "\\xe2\\x81\\xa7_\\xe2\\x81\\xa9") << "isolate";
  EXPECT_EQ(logged("\x9b[2J"), "\\x9b[2J") << "a terminal's command";
  EXPECT_EQ(logged("\xc0\x8a"), "\\xc0\\x8a") << "overlong";
  EXPECT_EQ(logged("\xed\xa0\x80"), "\\xed\\xa0\\x80") << "surrogate";
  EXPECT_EQ(logged("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80") << "too high";
  EXPECT_EQ(logged("\xc3\n\xff\xe2\x82"), "\\xc3\\x0a\\xff\\xe2\\x82") << "cut short";
}

TEST(Log, GoesToStandardErrorByDefaultAndWhenTheSinkThrows) {
  ::testing::internal::CaptureStderr();
  set_log_sink([](LogLevel, std::string_view) { throw std::runtime_error("full"); });
  log(LogLevel::info, "lost");
  set_log_sink({});
  log(LogLevel::debug, "hidden");
  log(LogLevel::warning, "100%s");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "seine error: the log sink threw\nseine warning: 100%s\n");
}

TEST(Log, CallsTheSinkFromOneThreadAtATimeAndLetsItLog) {
  int lines = 0;
  set_log_sink([&](LogLevel level, std::string_view) {
    const int before = lines;
    std::this_thread::yield();
    lines = before + 1;
    if (level == LogLevel::error) log(LogLevel::info, "from the sink");
  });
  const auto write = [] {
    for (int i = 0; i < 20; ++i) log(LogLevel::error, "line");
  };
  {
    const std::array writers{std::jthread(write), std::jthread(write), std::jthread(write)};
  }
  set_log_sink({});
  EXPECT_EQ(lines, 120);
}

TEST(Log, SaysWhichLevelsAreOn) {
  EXPECT_FALSE(is_logged(LogLevel::debug));
  EXPECT_TRUE(is_logged(LogLevel::info));
  const LogCapture capture(LogLevel::error);
  EXPECT_FALSE(is_logged(LogLevel::warning));
  EXPECT_TRUE(is_logged(LogLevel::error));
}

TEST(Log, KeepsASinkThatReplacesItselfUntilItReturns) {
  auto owned = std::make_shared<int>();
  const std::weak_ptr<int> weak = owned;
  bool alive = false;
  set_log_sink([&, owned = std::move(owned)](LogLevel, std::string_view) {
    set_log_sink({});
    alive = !weak.expired();
  });
  log(LogLevel::info, "the last line");
  EXPECT_TRUE(alive);
  EXPECT_TRUE(weak.expired());
}

/// Logs until a line is left out, which ends any burst that a slow machine spread over a second.
std::size_t lines_until_limited(const LogCapture& capture, LogLevel level) {
  const std::size_t before = capture.lines().size();
  std::size_t sent = 0;
  while (sent < 1000 && capture.lines().size() == before + sent) {
    detail::log_limited(level, "flood");
    ++sent;
  }
  return capture.lines().size() - before;
}

TEST(LimitedLog, AllowsTwentyLinesForEachThreadWithDebugLinesApart) {
  const LogCapture capture(LogLevel::debug);
  const auto flood = [&] {
    for (const LogLevel level : {LogLevel::debug, LogLevel::warning}) {
      const auto start = std::chrono::steady_clock::now();
      const std::size_t lines = lines_until_limited(capture, level);
      const auto seconds =
          static_cast<std::size_t>((std::chrono::steady_clock::now() - start) / 1s);
      EXPECT_GE(lines, 20U);
      EXPECT_LE(lines, 20 * (seconds + 1));
    }
  };
  std::thread(flood).join();
  std::thread(flood).join();
}

TEST(LimitedLog, SaysHowManyLinesItLeftOut) {
  const LogCapture capture;
  std::thread([&] {
    const std::size_t lines = lines_until_limited(capture, LogLevel::warning);
    int left_out = 0;
    for (; capture.lines().size() == lines && left_out < 1000; ++left_out) {
      std::this_thread::sleep_for(20ms);
      detail::log_limited(LogLevel::warning, "next");
    }
    EXPECT_EQ(capture.lines().back(),
              "next (" + std::to_string(left_out) + " earlier lines left out)");
  }).join();
}

}  // namespace
}  // namespace seine::test
