#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <seine/seine.hpp>

namespace seine::test {

/// One of Netty's traces, and the lines that Seine gives in the same scenario.
///
/// Any thread may log. The rest is for the test's own thread.
class Trace {
 public:
  /// The number of a line in the file, or new text of one or more lines.
  using Line = std::variant<int, std::string>;

  /// Reads the file that the running test is named after.
  Trace();

  /// Netty's lines by their number in the file, without the comments.
  [[nodiscard]] const std::map<int, std::string>& recorded() const { return recorded_; }

  /// Expects `instead` in place of the lines from `first` to `last`. `why` names the departure or
  /// the back end that explains it.
  void differs(std::string why, int first, int last, const std::vector<Line>& instead);

  void log(std::string line);

  /// How often `line` was logged.
  [[nodiscard]] std::size_t count(std::string_view line) const;

  /// While muted, what is logged is dropped. For a scenario's set-up.
  void mute(bool muted);

  /// Fails the test unless the logged lines are exactly the expected ones.
  void verify() const;

 private:
  std::filesystem::path file_;
  std::map<int, std::string> recorded_;
  /// What stands for each line of the file, with its line ends.
  std::map<int, std::string> expected_;
  std::string differences_;

  mutable std::mutex mutex_;
  std::vector<std::string> logged_;
  bool muted_ = false;
};

std::filesystem::path traces_folder();

/// The file that a test replays: `server_accept.txt` for `ServerAccept/epoll`.
std::filesystem::path trace_file_of(std::string_view test_name);

/// The error that scenarios inject.
Error boom();

// The words that the traces use.
std::string describe(bool value);
std::string describe(const Bytes& bytes);
std::string describe(const Error& error);
std::string describe(const Result<void>& outcome);
std::string describe(const Message& message);

}  // namespace seine::test
