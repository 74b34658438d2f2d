#include "seine/handler/ip_filter.hpp"

#include <algorithm>
#include <mutex>

#include "base/report.hpp"
#include "base/text.hpp"
#include "seine/channel/pipeline.hpp"
#include "seine/codec/proxy_header.hpp"

namespace seine {
namespace {

IpRule rule_for(IpAccess access, std::string_view text) {
  const Result<Subnet> subnet = Subnet::parse(text);
  if (!subnet) subnet.error().raise();
  return {.access = access, .subnet = *subnet};
}

bool admit(const IpFilter& filter, const Address& peer) {
  if (filter.allows(peer)) return true;
  if (is_logged(LogLevel::debug)) {
    detail::log_limited(LogLevel::debug, "the IP filter denied " + peer.to_string());
  }
  return false;
}

}  // namespace

IpRule IpRule::allow(std::string_view subnet) { return rule_for(IpAccess::allow, subnet); }

IpRule IpRule::deny(std::string_view subnet) { return rule_for(IpAccess::deny, subnet); }

Result<IpRule> IpRule::parse(std::string_view text) {
  const std::string_view line = detail::trim(text);
  const std::string verb = to_lower(line.substr(0, line.find_first_of(" \t")));
  if (verb != "allow" && verb != "deny") {
    return failure({Errc::invalid_argument,
                    "rule " + quote(line) + " must start with allow or deny, and a space"});
  }
  const Result<Subnet> subnet = Subnet::parse(detail::trim(line.substr(verb.size())));
  if (!subnet) return failure(subnet.error());
  return IpRule{.access = verb == "allow" ? IpAccess::allow : IpAccess::deny, .subnet = *subnet};
}

struct IpFilter::State {
  /// Guards the pointer alone, so that loops go through the rules side by side.
  std::mutex mutex;
  std::shared_ptr<const IpFilterOptions> current;
};

IpFilter::IpFilter(IpFilterOptions options) : state_(std::make_shared<State>()) {
  replace(std::move(options));
}

void IpFilter::replace(IpFilterOptions options) const {
  auto replacement = std::make_shared<const IpFilterOptions>(std::move(options));
  const std::scoped_lock lock(state_->mutex);
  state_->current.swap(replacement);
}

bool IpFilter::allows(const Address& peer) const {
  std::unique_lock lock(state_->mutex);
  const std::shared_ptr<const IpFilterOptions> options = state_->current;
  lock.unlock();

  if (!peer.is_ip()) return options->non_ip == IpAccess::allow;
  const auto match = std::ranges::find_if(
      options->rules, [&](const IpRule& rule) { return rule.subnet.contains(peer); });
  return (match == options->rules.end() ? options->otherwise : match->access) == IpAccess::allow;
}

void IpFilterHandler::channel_read(Context& ctx, IncomingConnection connection) {
  if (admit(filter_, connection.remote_address)) ctx.fire_channel_read(std::move(connection));
}

void ProxiedIpFilterHandler::handler_added(Context& ctx) {
  const Channel channel = ctx.channel();
  if (channel.attribute(proxy_header_key)) judge(ctx, client_address(channel));
}

void ProxiedIpFilterHandler::user_event_triggered(Context& ctx, Message event) {
  const auto* header = event.get_if<ProxyHeader>();
  if (!header || judge(ctx, header->source.value_or(ctx.channel().remote_address()))) {
    ctx.fire_user_event_triggered(std::move(event));
  }
}

void ProxiedIpFilterHandler::channel_read(Context& ctx, Message /*message*/) {
  if (ctx.is_closing()) return;
  ctx.fire_exception_caught({Errc::illegal_state,
                             "ProxiedIpFilterHandler got a message before any PROXY header; is "
                             "ProxyProtocolDecoder missing, or after it?"});
  ctx.abort();
}

bool ProxiedIpFilterHandler::judge(Context& ctx, const Address& client) {
  const bool allowed = admit(filter_, client);
  allowed ? ctx.pipeline().remove(ctx) : ctx.abort();
  return allowed;
}

}  // namespace seine
