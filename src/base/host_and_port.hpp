#pragma once

#include <cstdint>
#include <string_view>

#include "seine/base/error.hpp"

namespace seine::detail {

struct HostAndPort {
  std::string_view host;
  std::uint16_t port;
};

/// Splits `host:80` or `[::1]:80`, without checking the host.
Result<HostAndPort> split_port(std::string_view text);

/// Whether `text` starts with `unix:` or `local:`, in any letter case.
bool has_scheme(std::string_view text);

}  // namespace seine::detail
