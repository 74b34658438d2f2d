#pragma once

#include <memory>

#include "seine/channel/pipeline.hpp"

namespace seine {

/// Joins two connections, so that each sends the bytes that the other reads.
///
///     const Relay relay;
///     relay.attach(client_pipeline);
///     Future<Channel> upstream = Bootstrap{}
///                                    .group(client_pipeline.loop())
///                                    .handler([relay](Pipeline& p) { relay.attach(p); })
///                                    .connect("localhost", 8007);
///
/// Neither side reads until both are attached and active, nor while the other is unwritable. The
/// end of a stream is passed on as a half-close, however long the reader takes, and a side closes
/// once both its streams have ended. Any other end resets both peers, so that neither takes a cut
/// stream for a whole one: an error, a `close`, a failed connect, a peer that takes nothing for its
/// channel's `stall_timeout`, or dropping the last handle with only one side attached. A drain lets
/// the relay go on until its time-out.
///
/// A counted handle, which is no longer needed once both sides are attached. Any thread; the sides
/// may be on different loops.
class Relay {
 public:
  /// A relay with no side attached.
  Relay();

  /// Adds the handler for one side at the tail of `pipeline`, on that pipeline's loop and before
  /// its input has ended. The handlers before it must pass on the errors and events that they do
  /// not close for. It takes over the options `socket.reset_on_close` and `close_timeout`. Throws
  /// `Errc::illegal_state` for a third side or the same one twice, and `Errc::closed_channel`.
  void attach(Pipeline& pipeline) const;

 private:
  struct Handle;

  std::shared_ptr<Handle> handle_;
};

}  // namespace seine
