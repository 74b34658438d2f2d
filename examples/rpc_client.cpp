#include <chrono>
#include <cstdio>
#include <functional>
#include <string>

#include <seine/seine.hpp>

#include "rpc/client.hpp"
#include "support/console.hpp"
#include "support/flags.hpp"

namespace {

using seine::Bytes;
using seine::Result;
using seine::Task;

/// The replies to come, in the order of their lines.
using Replies = seine::Queue<seine::Future<Bytes>>;

constexpr std::size_t max_in_flight = 64;

Task<Result<Bytes>> call(const examples::rpc::Client& client, Result<Bytes> line,
                         seine::Duration timeout) {
  if (!line) co_return line;
  co_return co_await client.call(std::move(*line), timeout);
}

Task<Result<void>> call_for_each_line(const examples::rpc::Client& client, seine::Duration timeout,
                                      Replies replies) {
  examples::InputLines lines(examples::rpc::max_body_size);
  for (;;) {
    Result<Bytes> line = co_await lines.next();
    if (!line && line.error() != seine::Errc::frame_too_long) {
      replies.close();
      if (line.error() == seine::Errc::end_of_stream) co_return {};
      co_return seine::failure(line.error());
    }
    // Not in a group, where one call that fails would cancel the others.
    const seine::Future<Bytes> reply =
        seine::spawn(seine::this_task::loop(), call, std::cref(client), std::move(line), timeout);
    const Result<void> queued = co_await replies.push(reply);
    if (!queued) co_return queued;
  }
}

void print(std::size_t line, const Result<Bytes>& reply) {
  if (!reply) {
    std::fprintf(stderr, "rpc_client: line %zu: %s\n", line, reply.error().message().c_str());
    return;
  }
  if (!reply->empty()) std::fwrite(reply->data(), 1, reply->size(), stdout);
  std::fputc('\n', stdout);
  examples::flush_output();
}

/// Says whether every call has succeeded.
Task<bool> run(seine::Endpoint server, seine::Duration timeout) {
  const examples::rpc::Client client(seine::this_task::loop(), server);
  // One more is waiting to be pushed, and one has been popped.
  const Replies replies(max_in_flight - 2);
  seine::TaskGroup caller;
  caller.spawn(call_for_each_line, std::cref(client), timeout, replies);

  bool all_succeeded = true;
  std::size_t line = 0;
  while (const Result<seine::Future<Bytes>> next = co_await replies.pop()) {
    const Result<Bytes> reply = co_await *next;
    all_succeeded &= reply.has_value();
    // Off the loop, so that slow output makes no other call miss its deadline.
    const Result<void> printed = co_await seine::offload([&] { print(++line, reply); });
    if (!printed) printed.error().raise();
  }
  const Result<void> all_read = co_await caller.join();
  if (!all_read) all_read.error().raise();
  co_return all_succeeded;
}

}  // namespace

int main(int argc, char** argv) try {
  seine::Duration timeout = std::chrono::seconds(5);
  const examples::Endpoint server = examples::parse_client_flags(
      argc, argv, "Sends each line of standard input as a call, and prints the replies in order.",
      {examples::duration_flag("--timeout", "The deadline of each call", timeout)});
  examples::prepare_console();

  seine::ManualLoop loop;
  const seine::Endpoint endpoint = seine::Endpoint::parse(server.host, server.port).value();
  return loop.run_until(seine::spawn(loop, run, endpoint, timeout)) ? 0 : 1;
} catch (const std::exception& error) {
  return examples::report_failure(argv[0], error);
}
