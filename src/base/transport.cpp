#include "seine/base/transport.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace seine {

std::string_view to_string(Transport transport) noexcept {
  switch (transport) {
    case Transport::io_uring:
      return "io_uring";
    case Transport::epoll:
      return "epoll";
    case Transport::automatic:
      break;
  }
  return "auto";
}

Result<Transport> parse_transport(std::string_view name) {
  const auto normalise = [](unsigned char c) { return c == '-' ? '_' : std::tolower(c); };
  std::string known;
  for (const Transport transport : {Transport::automatic, Transport::io_uring, Transport::epoll}) {
    if (std::ranges::equal(detail::trim(name), to_string(transport), {}, normalise)) {
      return transport;
    }
    known.append(known.empty() ? "" : ", ").append(to_string(transport));
  }
  return failure({Errc::transport_unavailable,
                  "transport " + quote(name) + " is not available; use one of " + known});
}

}  // namespace seine
