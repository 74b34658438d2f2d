#include <gmock/gmock.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <fstream>
#include <sstream>

#include <seine/base/log.hpp>

namespace {

// From here to the blank line, the same as in docs/observability.md.
void log_to(std::shared_ptr<spdlog::logger> logger, seine::LogLevel threshold) {
  const auto sink = [logger = std::move(logger)](seine::LogLevel level, std::string_view line) {
    switch (level) {
      case seine::LogLevel::debug:
        return logger->debug("{}", line);
      case seine::LogLevel::info:
        return logger->info("{}", line);
      case seine::LogLevel::warning:
        return logger->warn("{}", line);
      case seine::LogLevel::error:
        return logger->error("{}", line);
    }
  };
  seine::set_log_sink(sink, threshold);
}

std::string contents_of(const char* path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

TEST(Spdlog, GetsEachLineAtItsLevel) {
  using seine::LogLevel;
  std::ostringstream output;
  auto logger = std::make_shared<spdlog::logger>(
      "seine", std::make_shared<spdlog::sinks::ostream_sink_st>(output));
  logger->set_pattern("%l %v");
  logger->set_level(spdlog::level::debug);

  log_to(logger, LogLevel::info);
  seine::log(LogLevel::debug, "hidden");
  log_to(std::move(logger), LogLevel::debug);
  seine::log(LogLevel::debug, "a");
  seine::log(LogLevel::info, "main::{lambda()#1} {}");
  seine::log(LogLevel::warning, "two\nlines");
  seine::log(LogLevel::error, "d");
  seine::set_log_sink({});
  EXPECT_EQ(output.str(), "debug a\ninfo main::{lambda()#1} {}\nwarning two\\x0alines\nerror d\n");
}

TEST(Spdlog, IsWiredAsTheManualShows) {
  const std::string source = contents_of(SEINE_TEST_DATA_DIR "/../observe/spdlog_test.cpp");
  const std::size_t start = source.find("void log_to(");
  EXPECT_THAT(contents_of(SEINE_TEST_DATA_DIR "/../../docs/observability.md"),
              ::testing::HasSubstr(source.substr(start, source.find("\n\n", start) - start)));
}

}  // namespace
