#include "fuzz/harness/target.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>

#include <seine/base/log.hpp>

#include "fuzz/harness/samples.hpp"

namespace seine::fuzz {
namespace {

constexpr auto all = std::to_array<Target>({
    {"decompression", decompression},
    {"framing", framing},
    {"http2_client", http2_client},
    {"http2_server", http2_server},
    {"http_requests", http_requests},
    {"http_responses", http_responses},
    {"resp", resp},
    {"static_files", static_files},
    {"system_files", system_files},
    {"text", text},
    {"tls_hello", tls_hello},
    {"websocket_frames", websocket_frames},
    {"websocket_handshake", websocket_handshake},
});

std::string_view current_input;

}  // namespace

std::span<const Target> targets() { return all; }

bool run(const Target& target, std::string_view bytes) try {
  current_input = bytes;
  set_log_sink([](LogLevel, std::string_view line) { fail("it logs " + std::string(line)); },
               LogLevel::warning);
  Input input(bytes);
  const bool accepted = target.function(input);
  set_log_sink({});
  require(tracked_copies() == 0, "all input is released");
  return accepted;
} catch (const std::exception& thrown) {
  fail(std::string("it throws ") + thrown.what());
}

void fail(std::string_view rule) {
  const std::string report =
      "Broken rule: " + std::string(rule) + "\nAs a sample:\n" + to_sample(current_input) + '\n';
  std::fputs(report.c_str(), stderr);
  std::abort();
}

void require_equal(std::string_view left, std::string_view right, std::string_view rule) {
  if (left == right) return;
  fail(std::string(rule) + "\nOne:\n" + to_sample(left) + "\nThe other:\n" + to_sample(right));
}

}  // namespace seine::fuzz
