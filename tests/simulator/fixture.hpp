#pragma once

#include <gmock/gmock.h>

#include <optional>
#include <string>
#include <vector>

#include <seine/seine.hpp>
#include <seine/testing/simulation.hpp>

#include "support/socket_test.hpp"

namespace seine::test {

using namespace std::chrono_literals;

/// Without chance, so that a test can count on times and sizes.
constexpr NetworkOptions steady_network{
    .latency = 10ms, .jitter = {}, .short_reads = 0, .short_writes = 0, .late_completions = 0};

/// A server and a client, whose loops are of the style that the test is run for.
class TwoHosts : public ::testing::TestWithParam<IoStyle> {
 protected:
  /// Its children are added to `children`.
  Channel listen(const Initializer& initializer, const ChannelOptions& options = {}) {
    return ServerBootstrap{}
        .group(server.loops())
        .child_options(options)
        .child_handler([this, initializer](Pipeline& pipeline) {
          children.push_back(pipeline.channel());
          initializer(pipeline);
        })
        .bind("0.0.0.0", 7)
        .get();
  }

  /// What it reads is added to `reads`.
  Future<Channel> connect(const ChannelOptions& options = {}, std::string_view to = "server:7") {
    return Bootstrap{}.group(client.loops()).options(options).handler(collect()).connect(to);
  }

  Initializer collect() {
    return [this](Pipeline& pipeline) {
      pipeline.add_last<OnBytes>([this](Context&, Bytes data) {
        received += data.view();
        ++reads;
      });
    };
  }

  static Error reason_of(const Channel& channel) {
    channel.close_future().wait();
    return *channel.close_reason();
  }

  /// How much virtual time `action` takes.
  Duration time_of(const std::function<void()>& action) {
    const Duration start = simulation.elapsed();
    action();
    return simulation.elapsed() - start;
  }

  std::vector<Channel> children;
  std::string received;
  std::size_t reads = 0;
  std::string timeline;
  Simulation simulation{{.network = steady_network,
                         .style = GetParam(),
                         .timeline = [this](auto line) { timeline.append(line) += '\n'; }}};
  SimulatedHost& server = simulation.add_host("server");
  SimulatedHost& client = simulation.add_host("client");
};

inline auto is_between(Duration low, Duration high) {
  return ::testing::AllOf(::testing::Ge(low), ::testing::Le(high));
}

template <class T>
Error failure_of(const Future<T>& future) {
  future.wait();
  if (future.result()) throw std::runtime_error("failure_of: the future succeeded");
  return future.result().error();
}

/// The message of what `action` throws.
inline std::string thrown_by(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace seine::test

#define SEINE_IN_BOTH_STYLES(Suite)                                                                \
  INSTANTIATE_TEST_SUITE_P(                                                                        \
      , Suite, ::testing::Values(IoStyle::readiness, IoStyle::completion), [](const auto& named) { \
        return named.param == IoStyle::readiness ? "readiness" : "completion";                     \
      })
