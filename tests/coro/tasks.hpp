#pragma once

#include <atomic>
#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>

#include "support/log_capture.hpp"
#include "support/socket_test.hpp"

namespace seine::test {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Counts its instances, which shows a frame that has leaked or was destroyed twice.
class Counted {
 public:
  explicit Counted(std::atomic<int>& count) noexcept : count_(&count) { ++*count_; }
  Counted(const Counted& other) noexcept : Counted(*other.count_) {}
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --*count_; }

 private:
  std::atomic<int>* count_;
};

/// Ends only when it is cancelled.
inline Task<Result<void>> forever() { return sleep_until(TimePoint::max()); }

inline Task<> take_turns(int count) {
  for (int i = 0; i < count; ++i) co_await yield();
}

inline Task<int> throw_soon(std::string what) {
  co_await yield();
  throw std::runtime_error(what);
}

/// A result in words: `ok`, its value, or its error's message.
template <class T>
std::string told(const Result<T>& result) {
  if (!result) return result.error().message();
  if constexpr (std::is_same_v<T, Bytes>) {
    return std::string(result->view());
  } else if constexpr (std::is_arithmetic_v<T>) {
    return std::to_string(*result);
  } else {
    return "ok";
  }
}

inline std::string told(const Error& error) { return error.message(); }

/// Since the loop outlives a test's own variables, a test waits for its tasks before it ends.
class TaskTest : public SocketTest {
 protected:
  void TearDown() override {
    SocketTest::TearDown();
    EXPECT_EQ(alive, 0);
  }

  template <class F, class... Args>
  auto run(F function, Args... arguments) {
    return await(spawn(loop(), std::move(function), std::move(arguments)...));
  }

  /// Waits until it is cancelled, cleans up for a few turns, and notes its name in `events`.
  Task<Result<void>> linger(std::string name) {
    const Counted counted(alive);
    const Result<void> waited = co_await forever();
    co_await take_turns(3);
    events.push_back(name);
    co_return waited;
  }

  std::atomic<int> alive{0};
};

}  // namespace seine::test
