#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <seine/seine.hpp>

namespace examples {

struct Endpoint {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;
};

struct ServerFlags {
  Endpoint endpoint;
  std::size_t threads = 0;
  seine::LoopOptions loop;
};

/// Each exits after `--help`, and throws on a bad flag.
ServerFlags parse_server_flags(int argc, char** argv, const std::string& description);
Endpoint parse_client_flags(int argc, char** argv, const std::string& description);

/// Prints why the program failed, as one line, and gives its exit status.
int report_failure(const char* program, const std::exception& error);

}  // namespace examples
