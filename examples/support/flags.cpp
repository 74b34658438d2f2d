#include "support/flags.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

namespace examples {
namespace {

/// CLI11 would read a leading zero as octal.
CLI::Validator decimal() {
  const auto strip_zeros = [](std::string& text) {
    while (text.size() > 1 && text[0] == '0') text.erase(0, 1);
    return std::string();
  };
  return {strip_zeros, ""};
}

CLI::Option* add_endpoint(CLI::App& app, Endpoint& endpoint, const std::string& port_help) {
  app.add_option("--host", endpoint.host, "Address or host name")->capture_default_str();
  return app.add_option("--port", endpoint.port, port_help)
      ->transform(decimal())
      ->check(CLI::Range(0, 65535));
}

void add_own_flags(CLI::App& app, const std::vector<OwnFlag>& own_flags) {
  for (const OwnFlag& flag : own_flags) {
    const auto read = [&flag](const std::string& value) {
      try {
        flag.read(value);
      } catch (const std::exception& error) {
        throw CLI::ValidationError(flag.name, error.what());
      }
    };
    CLI::Option* option = flag.has_value
                              ? app.add_option_function<std::string>(flag.name, read, flag.help)
                              : app.add_flag_callback(flag.name, [read] { read({}); }, flag.help);
    option->required(flag.required);
  }
}

void parse(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    std::exit(app.exit(help));
  }
}

seine::Duration parse_duration(const std::string& text) {
  const std::string digits = text.substr(0, text.find_first_not_of("0123456789."));
  std::string unit = text.substr(digits.size());
  std::erase(unit, ' ');
  for (char& letter : unit) letter = static_cast<char>(std::tolower(letter & 0xff));
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  if (*end != '\0' || number <= 0 || !(unit.empty() || unit == "s" || unit == "ms")) {
    throw std::invalid_argument(seine::quote(text) +
                                " is not a time above zero, such as 2, 0.5s or 250ms");
  }
  return std::chrono::duration<double, std::milli>(unit == "ms" ? number : number * 1000);
}

std::size_t parse_count(const std::string& text, std::size_t most) {
  std::size_t count = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > most) {
    throw std::invalid_argument(seine::quote(text) + " is not a number from 1 to " +
                                std::to_string(most));
  }
  return count;
}

}  // namespace

OwnFlag duration_flag(const std::string& name, const std::string& help, seine::Duration& value) {
  return {.name = name,
          .help = help + ", in seconds or with s or ms. Default: " + seine::describe(value),
          .read = [&value](const std::string& text) { value = parse_duration(text); },
          .required = false};
}

OwnFlag count_flag(const std::string& name, const std::string& help, std::size_t& value,
                   std::size_t most) {
  return {.name = name,
          .help = help + ", up to " + std::to_string(most) + ". Default: " + std::to_string(value),
          .read = [&value, most](const std::string& text) { value = parse_count(text, most); },
          .required = false};
}

ServerFlags parse_server_flags(int argc, char** argv, const std::string& description,
                               const std::vector<OwnFlag>& own_flags) {
  ServerFlags flags;
  std::string transport = "auto";
  bool busy_wait = false;
  CLI::App app(description);
  add_endpoint(app, flags.endpoint, "Port; 0, the default, picks a free one");
  app.add_option("--threads", flags.threads, "Loops that serve; 1 also accepts. Default: one a CPU")
      ->transform(decimal())
      ->check(CLI::Range(1, 1024));
  std::string transports = "auto";
  for (const seine::Transport each : seine::available_transports())
    transports.append(", ").append(to_string(each));
  app.add_option("--transport", transport, "One of " + transports)->capture_default_str();
  app.add_flag("--busy-wait", busy_wait, "Spin in place of sleeping");
  add_own_flags(app, own_flags);
  parse(app, argc, argv);

  flags.loop.transport = seine::parse_transport(transport).value();
  if (busy_wait) flags.loop.select_strategy = seine::busy_wait;
  return flags;
}

Endpoint parse_client_flags(int argc, char** argv, const std::string& description,
                            const std::vector<OwnFlag>& own_flags) {
  Endpoint endpoint;
  CLI::App app(description);
  add_endpoint(app, endpoint, "The server's port")->required();
  add_own_flags(app, own_flags);
  parse(app, argc, argv);
  return endpoint;
}

void parse_own_flags(int argc, char** argv, const std::string& description,
                     const std::vector<OwnFlag>& own_flags) {
  CLI::App app(description);
  add_own_flags(app, own_flags);
  parse(app, argc, argv);
}

int report_failure(const char* program, const std::exception& error) {
  std::string text = error.what();
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  std::fprintf(stderr, "%s: %s\n", std::filesystem::path(program).stem().string().c_str(),
               text.c_str());
  return EXIT_FAILURE;
}

}  // namespace examples
