#pragma once

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "support/answer.hpp"

namespace peers {

/// The command line `PROGRAM echo|frames|http PORT [FLAG...]`. Exits on any other.
struct Arguments {
  Arguments(int argc, char** argv, std::initializer_list<const char*> known = {}) {
    const std::string_view name = argc >= 3 ? argv[1] : "";
    bool valid = (name == "echo" || name == "frames" || name == "http") && parse_port(argv[2]);
    for (int i = 3; i < argc; ++i) {
      flags.emplace_back(argv[i]);
      valid = valid && std::ranges::count(known, flags.back()) > 0;
    }
    if (!valid) {
      std::fprintf(stderr, "usage: %s echo|frames|http PORT", argv[0]);
      for (const char* flag : known) std::fprintf(stderr, " [%s]", flag);
      std::fputc('\n', stderr);
      std::exit(2);
    }
    if (name == "frames") protocol = Protocol::frames;
    if (name == "http") protocol = Protocol::http;
    std::signal(SIGPIPE, SIG_IGN);
  }

  bool has(std::string_view flag) const { return std::ranges::count(flags, flag) > 0; }

  Protocol protocol = Protocol::echo;
  std::uint16_t port = 0;
  std::vector<std::string_view> flags;

 private:
  bool parse_port(std::string_view text) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
    return error == std::errc{} && end == text.end();
  }
};

}  // namespace peers
