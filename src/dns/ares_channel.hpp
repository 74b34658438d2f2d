#pragma once

#include <ares.h>

#include <memory>
#include <type_traits>

#include "dns/settings.hpp"

namespace seine::dns::detail {

struct DestroyAresChannel {
  void operator()(ares_channel channel) const noexcept { ::ares_destroy(channel); }
};

/// An instance of c-ares. Destroying it runs its pending callbacks and closes its sockets.
using AresChannel = std::unique_ptr<std::remove_pointer_t<ares_channel>, DestroyAresChannel>;

/// Who hears from an `AresChannel`. Both pointers must outlive it.
struct AresObserver {
  ares_sock_state_cb on_socket_state;
  void* context;
  /// Gets the `errno` of a socket call that fails, where c-ares does not tell that from a refusal.
  int* socket_error;
};

Result<AresChannel> open_ares_channel(const Settings& settings, const AresObserver& observer);

}  // namespace seine::dns::detail
