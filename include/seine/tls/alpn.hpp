#pragma once

#include <functional>
#include <string_view>

#include "seine/tls/handler.hpp"

namespace seine::tls {

/// Fills the rest of a pipeline when the handshake has agreed on a protocol, and removes itself.
///
///     pipeline.add_last<tls::ServerHandler>(context);
///     pipeline.add_last<tls::AlpnHandler>([](Pipeline& p, std::string_view protocol) {
///       if (protocol == "chat/2") p.add_last<Chat>();
///       else p.add_last<OldChat>();
///     });
///
/// The protocol is empty if none was agreed, or the client came in the clear. The new handlers get
/// `HandshakeComplete` or `PlaintextDetected` and all the data, but no `channel_active`. A throw is
/// an `exception_caught` event, and closes the channel. Loop-only. Its pipeline owns it.
class AlpnHandler final : public Handler {
 public:
  /// Adds the handlers for `protocol`, on the channel's loop.
  using Configure = std::function<void(Pipeline&, std::string_view protocol)>;

  /// Throws `Errc::invalid_argument` if `configure` is empty.
  explicit AlpnHandler(Configure configure);

  void user_event_triggered(Context& ctx, Message event) override;

 private:
  Configure configure_;
};

}  // namespace seine::tls
