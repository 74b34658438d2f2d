#pragma once

#include <string>
#include <vector>

#include "seine/base/descriptor.hpp"
#include "seine/base/error.hpp"

namespace seine {

/// A socket that the service manager opened for this process.
struct ActivatedSocket {
  /// Its unit's `FileDescriptorName`, or `unknown`.
  std::string name;
  /// For `adopt`.
  Descriptor socket;
};

/// Takes the sockets of systemd's socket activation, in their order. Without it there are none.
///
///     auto sockets = take_activated_sockets().value();
///     Channel server = (sockets.empty() ? bootstrap.bind("localhost", 8007)
///                                       : bootstrap.adopt(std::move(sockets[0].socket))).get();
///
/// It removes `LISTEN_PID`, `LISTEN_FDS` and `LISTEN_FDNAMES` from the environment, so call it
/// before there are other threads.
Result<std::vector<ActivatedSocket>> take_activated_sockets();

}  // namespace seine
