#include "traces/trace.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include <seine/handler/idle_state.hpp>

namespace seine::test {

Trace::Trace()
    : file_(trace_file_of(::testing::UnitTest::GetInstance()->current_test_info()->name())) {
  std::ifstream in(file_);
  int number = 1;
  for (std::string line; std::getline(in, line); ++number) {
    if (line.starts_with('#')) continue;
    recorded_[number] = line;
    expected_[number] = line + '\n';
  }
  if (recorded_.empty()) throw std::runtime_error(file_.string() + " is missing or has no events");
}

void Trace::differs(std::string why, int first, int last, const std::vector<Line>& instead) {
  for (int number = first; number <= last; ++number) {
    if (expected_.at(number) != recorded_.at(number) + '\n') {
      throw std::logic_error("line " + std::to_string(number) + " is in two differences");
    }
    expected_[number].clear();
  }
  for (const Line& line : instead) {
    const int* number = std::get_if<int>(&line);
    expected_[first] += (number ? recorded_.at(*number) : std::get<std::string>(line)) + '\n';
  }
  differences_ +=
      "\nexcept lines " + std::to_string(first) + " to " + std::to_string(last) + " (" + why + ')';
}

void Trace::log(std::string line) {
  const std::scoped_lock lock(mutex_);
  if (!muted_) logged_.push_back(std::move(line));
}

std::size_t Trace::count(std::string_view line) const {
  const std::scoped_lock lock(mutex_);
  return static_cast<std::size_t>(std::ranges::count(logged_, line));
}

void Trace::mute(bool muted) {
  const std::scoped_lock lock(mutex_);
  muted_ = muted;
}

void Trace::verify() const {
  const std::scoped_lock lock(mutex_);
  std::string expected;
  for (const auto& [number, lines] : expected_) expected += lines;
  std::string actual;
  for (const std::string& line : logged_) actual += line + '\n';
  EXPECT_EQ(expected, actual) << "Expected " << file_.string() << differences_;
}

std::filesystem::path traces_folder() { return SEINE_TEST_DATA_DIR "/netty/traces"; }

std::filesystem::path trace_file_of(std::string_view test_name) {
  std::string name;
  for (const char c : test_name.substr(0, test_name.find('/'))) {
    const bool starts_word = c >= 'A' && c <= 'Z';
    if (starts_word && !name.empty()) name += '_';
    name += starts_word ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return traces_folder() / (name + ".txt");
}

Error boom() { return {Errc::exception, "boom"}; }

std::string describe(bool value) { return value ? "true" : "false"; }

std::string describe(const Bytes& bytes) {
  if (bytes.size() > 32) return std::to_string(bytes.size()) + "_bytes";
  return '"' + std::string(bytes.view()) + '"';
}

std::string describe(const Error& error) {
  static const std::map<Errc, std::string> names{
      {Errc::close_timeout, "close_timeout"},
      {Errc::closed_channel, "closed_channel"},
      {Errc::connect_timeout, "connect_timeout"},
      {Errc::decoder_error, "decoder_error"},
      {Errc::illegal_state, "illegal_state"},
      {Errc::no_progress, "no_progress"},
      {Errc::pipeline_error, "pipeline_error"},
      {Errc::read_timeout, "read_timeout"},
      {Errc::rejected, "rejected"},
      {Errc::unsupported_message, "unsupported_message"},
      {Errc::would_deadlock, "would_deadlock"},
  };
  for (const auto& [code, name] : names) {
    if (error == code) return error.cause() ? name + '(' + describe(*error.cause()) + ')' : name;
  }
  if (error == std::errc::address_in_use) return "address_in_use";
  if (error == std::errc::connection_refused) return "connection_refused";
  return error.message();
}

std::string describe(const Result<void>& outcome) {
  if (outcome) return "success";
  return outcome.error() == Errc::cancelled ? "cancelled" : "failure " + describe(outcome.error());
}

std::string describe(const Message& message) {
  if (const auto* bytes = message.get_if<Bytes>()) return describe(*bytes);
  if (const auto* idle = message.get_if<IdleEvent>();
      idle && idle->state == IdleState::reader_idle) {
    return idle->is_first ? "reader_idle first" : "reader_idle repeat";
  }
  if (message.is<IncomingConnection>()) return "child";
  if (message.is<InputShutdown>()) return "input_shutdown";
  if (message.is<InputShutdownReadComplete>()) return "input_shutdown_read_complete";
  if (message.is<OutputShutdown>()) return "output_shutdown";
  return message.type_name();
}

}  // namespace seine::test
