#include "seine/base/transport.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/transports.hpp"

namespace seine {
namespace {

using enum Transport;

/// The build gives the list, to this file and the provider alone.
constexpr std::array built_in{SEINE_TRANSPORTS};

constexpr std::array<std::string_view, 6> names{"auto", "io_uring", "epoll",
                                                "poll", "kqueue",   "iocp"};
static_assert(names.size() == static_cast<std::size_t>(iocp) + 1);

}  // namespace

std::span<const Transport> available_transports() noexcept { return built_in; }

std::string_view to_string(Transport transport) noexcept {
  const auto index = static_cast<std::size_t>(transport);
  return index < names.size() ? names[index] : "unknown";
}

Result<Transport> parse_transport(std::string_view name) {
  const auto normalise = [](char c) { return c == '-' ? '_' : to_lower(c); };
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::equal(detail::trim(name), names[i], {}, normalise))
      return static_cast<Transport>(i);
  }
  return failure(detail::unavailable_transport(name));
}

Error detail::unavailable_transport(std::string_view name) {
  std::string text = "transport " + quote(name) + " is not available; use one of auto";
  for (const Transport transport : built_in) text.append(", ").append(to_string(transport));
  return {Errc::transport_unavailable, std::move(text)};
}

}  // namespace seine
