#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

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

/// A flag of one program, or without dashes its argument. `read` gets the value, and throws if that
/// is bad.
struct OwnFlag {
  std::string name;
  std::string help;
  std::function<void(const std::string&)> read;
  bool required = true;
  /// Otherwise it is a switch, and `read` gets an empty string if it is on.
  bool has_value = true;
};

/// An optional flag for a time above zero: `2`, `0.5s` or `250ms`. `value` has the default.
OwnFlag duration_flag(const std::string& name, const std::string& help, seine::Duration& value);

/// An optional flag for a number from 1 to `most`. `value` has the default.
OwnFlag count_flag(const std::string& name, const std::string& help, std::size_t& value,
                   std::size_t most);

/// Each exits after `--help`, and throws on a bad flag.
ServerFlags parse_server_flags(int argc, char** argv, const std::string& description,
                               const std::vector<OwnFlag>& own_flags = {});
Endpoint parse_client_flags(int argc, char** argv, const std::string& description,
                            const std::vector<OwnFlag>& own_flags = {});
void parse_own_flags(int argc, char** argv, const std::string& description,
                     const std::vector<OwnFlag>& own_flags);

/// Prints why the program failed, as one line, and gives its exit status.
int report_failure(const char* program, const std::exception& error);

}  // namespace examples
