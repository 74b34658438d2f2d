#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <climits>
#include <string>

#include "io/posix/posix_socket.hpp"
#include "io/posix/system_error.hpp"
#include "io/system.hpp"

namespace seine::io {
namespace {

// Linux's limits on keep-alive.
constexpr long long most_seconds = 32767;
constexpr long long most_probes = 127;

struct Setting {
  const char* name;
  int level;
  int option;
  std::optional<long long> value;
  long long lowest = 0;
  long long highest = INT_MAX;
};

template <class Rep, class Period>
std::optional<long long> count_of(const std::optional<std::chrono::duration<Rep, Period>>& span) {
  return span ? std::optional<long long>(span->count()) : std::nullopt;
}

auto settings_of(const SocketOptions& options, Address::Family family) {
  const bool ipv6 = family == Address::Family::ipv6;
  return std::to_array<Setting>({
      // First, since a socket that is bound refuses it, and nothing must have changed by then.
      {"ipv6_only", IPPROTO_IPV6, IPV6_V6ONLY,
       ipv6 ? std::optional<long long>(options.ipv6_only) : std::nullopt},
      {"no_delay", IPPROTO_TCP, TCP_NODELAY, options.no_delay},
      {"keep_alive", SOL_SOCKET, SO_KEEPALIVE, options.keep_alive},
      {"keep_alive_idle", IPPROTO_TCP, TCP_KEEPIDLE, count_of(options.keep_alive_idle), 1,
       most_seconds},
      {"keep_alive_interval", IPPROTO_TCP, TCP_KEEPINTVL, count_of(options.keep_alive_interval), 1,
       most_seconds},
      {"keep_alive_probes", IPPROTO_TCP, TCP_KEEPCNT, options.keep_alive_probes, 1, most_probes},
      {"user_timeout", IPPROTO_TCP, TCP_USER_TIMEOUT, count_of(options.user_timeout)},
      {"send_buffer", SOL_SOCKET, SO_SNDBUF, options.send_buffer, 1},
      {"receive_buffer", SOL_SOCKET, SO_RCVBUF, options.receive_buffer, 1},
      {"traffic_class", ipv6 ? IPPROTO_IPV6 : IPPROTO_IP, ipv6 ? IPV6_TCLASS : IP_TOS,
       options.traffic_class, 0, 255},
      {"reset_on_close", SOL_SOCKET, SO_LINGER, options.reset_on_close},
      {"reuse_address", SOL_SOCKET, SO_REUSEADDR, options.reuse_address},
      {"reuse_port", SOL_SOCKET, SO_REUSEPORT, options.reuse_port},
  });
}

/// One set of options serves a program's TCP and Unix sockets alike.
bool applies_to(Address::Family family, const Setting& setting) {
  return family != Address::Family::unix_socket ||
         (setting.level == SOL_SOCKET && setting.option != SO_REUSEPORT);
}

Error invalid(const Setting& setting, const std::string& problem) {
  return {Errc::invalid_option, "option socket." + std::string(setting.name) + " is " +
                                    std::to_string(*setting.value) + " but " + problem};
}

Result<void> apply(int socket, const Setting& setting) {
  const auto set = [&](const auto& value) -> Result<void> {
    if (::setsockopt(socket, setting.level, setting.option, &value, sizeof value) == 0) return {};
    const int number = errno;
    if (number == EINVAL) return failure(invalid(setting, "this socket refuses that"));
    return system_failure("option socket." + std::string(setting.name), number);
  };
  if (setting.level == SOL_SOCKET && setting.option == SO_LINGER) {
    return set(linger{.l_onoff = static_cast<int>(*setting.value), .l_linger = 0});
  }
  return set(static_cast<int>(*setting.value));
}

}  // namespace

Result<void> apply_options(int socket, const SocketOptions& wanted, const SocketOptions* current,
                           Address::Family family) {
  auto before = settings_of(current ? *current : SocketOptions{.no_delay = false}, family);
  // A new socket's IPV6_V6ONLY comes from a sysctl.
  if (!current) before.front().value.reset();
  const auto after = settings_of(wanted, family);
  // All are checked before any is set, so that a bad one changes nothing.
  for (const Setting& setting : after) {
    if (setting.value && (*setting.value < setting.lowest || *setting.value > setting.highest)) {
      return failure(invalid(setting, "must be from " + std::to_string(setting.lowest) + " to " +
                                          std::to_string(setting.highest)));
    }
  }
  for (std::size_t i = 0; i < after.size(); ++i) {
    const std::optional<long long> value = after[i].value;
    if (!value || value == before[i].value || !applies_to(family, after[i])) continue;
    if (Result<void> applied = apply(socket, after[i]); !applied) return applied;
  }
  return {};
}

Result<void> check_options(const SocketOptions& options, Address::Family family) {
  const Result<Descriptor> socket = open_native_socket(family, SocketType::stream);
  if (!socket) return failure(socket.error());
  return apply_options(socket->get(), options, nullptr, family);
}

}  // namespace seine::io
