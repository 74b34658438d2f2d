#pragma once

#include <cstdint>

namespace seine {

/// Who is at the other end of a Unix socket, as the kernel noted it when they connected or
/// listened.
struct PeerCredentials {
  std::int64_t process_id = 0;  ///< The process that connected or listened.
  std::uint32_t user_id = 0;    ///< The effective user.
  std::uint32_t group_id = 0;   ///< The effective group.
};

}  // namespace seine
