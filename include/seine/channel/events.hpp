#pragma once

#include <memory>
#include <vector>

#include "seine/base/address.hpp"
#include "seine/base/descriptor.hpp"

namespace seine {

/// User event: the peer has finished sending, and the channel stays open because half-closure is
/// allowed or a handler holds it open.
struct InputShutdown {};

/// User event: follows `InputShutdown` when half-closure is allowed. All input has been passed on.
struct InputShutdownReadComplete {};

/// User event: this side has finished sending.
struct OutputShutdown {};

/// User event: the channel is being drained; see `Channel::drain`. If it reaches the tail, the
/// channel closes, after any `OpenHold` has gone. Or a handler keeps it, and closes when it is
/// ready.
struct Draining {};

/// What a listener's pipeline reads. At its end, it becomes a child channel. A handler that drops
/// it closes the connection.
struct IncomingConnection {
  Descriptor socket;
  Address remote_address;
  /// Kept until the connection has closed, and then dropped on its loop.
  std::vector<std::shared_ptr<void>> attachments = {};
};

}  // namespace seine
