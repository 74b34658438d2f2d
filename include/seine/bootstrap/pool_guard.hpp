#pragma once

#include <memory>

#include "seine/channel/context.hpp"

namespace seine {

namespace detail {
class PoolMember;
}

/// Marks where in a pooled connection's pipeline input counts as unsolicited. While nobody uses the
/// connection, a message that gets here is dropped, and the connection is evicted.
///
///     pipeline.add_last<Tls>();          // may read session tickets at any time
///     pipeline.add_last<PoolGuard>();    // catches a stray byte
///     pipeline.add_last<ReplyDecoder>();
///     pipeline.add_last<PoolGuard>();    // catches a reply too many in the same read
///     pipeline.add_last<Client>();
///
/// A pipeline that has none when its connect step ends is guarded at the head. Outside a pool it
/// passes everything on. It raises no error. Loop-only. Its pipeline owns it.
class PoolGuard final : public InboundHandler<Bytes, Message> {
 public:
  using Emits = Types<>;  ///< No message of its own.

  void channel_read(Context& ctx, Bytes data) override;
  void channel_read(Context& ctx, Message message) override;

 private:
  bool admits(Context& ctx);

  std::shared_ptr<detail::PoolMember> member_;
};

}  // namespace seine
