#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "seine/channel/context.hpp"
#include "seine/channel/events.hpp"
#include "seine/handler/subnet.hpp"

namespace seine {

/// What an `IpFilter` decides.
enum class IpAccess : std::uint8_t {
  allow,  ///< The peer is let in.
  deny,   ///< Its connection is closed.
};

/// What the peers in a subnet get. A plain value. Any thread.
struct IpRule {
  /// A rule for a subnet such as `10.0.0.0/8`. Throws the error of `Subnet::parse`.
  ///@{
  static IpRule allow(std::string_view subnet);
  static IpRule deny(std::string_view subnet);
  ///@}

  /// Parses `allow 10.0.0.0/8` or `deny ::1`, in either case. Fails with `Errc::invalid_argument`
  /// for another first word, or as `Subnet::parse` does.
  static Result<IpRule> parse(std::string_view text);

  IpAccess access;  ///< What they get.
  Subnet subnet;    ///< Who they are.
};

/// The rules of an `IpFilter`.
struct IpFilterOptions {
  /// The first whose subnet contains the peer decides.
  std::vector<IpRule> rules = {};
  /// For an IP address that no rule contains.
  IpAccess otherwise = IpAccess::deny;
  /// For a peer without an IP address, as on a Unix socket.
  IpAccess non_ip = IpAccess::deny;
};

/// Rules on who may connect, which any `IpFilterHandler`s and `ProxiedIpFilterHandler`s share.
///
///     IpFilter filter({.rules = {IpRule::deny("10.9.0.0/16"), IpRule::allow("10.0.0.0/8")}});
///     bootstrap.handler([filter](Pipeline& p) { p.add_last<IpFilterHandler>(filter); });
///
/// No set of rules is invalid. A counted handle. Any thread.
class IpFilter {
 public:
  /// Without rules, and by default, it denies everyone.
  explicit IpFilter(IpFilterOptions options);

  /// Changes all the rules at once. Connections that were let in stay.
  void replace(IpFilterOptions options) const;

  /// What the rules say of `peer` at this moment. Its port does not matter.
  [[nodiscard]] bool allows(const Address& peer) const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

/// Closes the connections that an `IpFilter` denies, in a listener's pipeline, before they get a
/// channel; see there for an example. Each is logged at `debug`, and raises no error. Loop-only.
/// Its pipeline owns it.
class IpFilterHandler final : public InboundHandler<IncomingConnection> {
 public:
  using Emits = Types<>;  ///< No message of its own.

  /// Keeps a handle to `filter`, and so follows a `replace`.
  explicit IpFilterHandler(IpFilter filter) noexcept : filter_(std::move(filter)) {}

  void channel_read(Context& ctx, IncomingConnection connection) override;

 private:
  IpFilter filter_;
};

/// Applies an `IpFilter` to the client that a PROXY header names, in a child's pipeline.
///
///     pipeline.add_last<ProxyProtocolDecoder>();
///     pipeline.add_last<ProxiedIpFilterHandler>(filter);
///
/// It judges the `client_address`, which is the proxy's own if the header has no source. For a
/// client that is allowed it removes itself. For another it aborts the channel, and later handlers
/// get neither the header nor any payload; they have had `channel_active`, though. Payload without
/// a header raises `Errc::illegal_state` and aborts too. Loop-only. Its pipeline owns it.
class ProxiedIpFilterHandler final : public InboundHandler<Message> {
 public:
  using Emits = Types<>;  ///< No message of its own.

  /// Keeps a handle to `filter`, and so follows a `replace`.
  explicit ProxiedIpFilterHandler(IpFilter filter) noexcept : filter_(std::move(filter)) {}

  void handler_added(Context& ctx) override;
  void user_event_triggered(Context& ctx, Message event) override;
  void channel_read(Context& ctx, Message message) override;

 private:
  bool judge(Context& ctx, const Address& client);

  IpFilter filter_;
};

}  // namespace seine
