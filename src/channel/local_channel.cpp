#include "channel/local_channel.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "channel/local_connection.hpp"

namespace seine::detail {
namespace {

constexpr int default_backlog = 4096;

struct Registry {
  std::mutex mutex;
  std::map<std::string, LocalListener*, std::less<>> listeners;
};

/// Never destroyed, since the loops of a static group still close channels while the program exits.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

Address unused_address() {
  static constinit std::atomic<std::uint64_t> count{0};
  return Address::local('#' + std::to_string(++count));
}

}  // namespace

Result<Address> LocalListener::listen(const Address& local) {
  if (local.family() != Address::Family::local)
    return failure(std::errc::address_family_not_supported);
  Address address = local.name().empty() ? unused_address() : local;
  (void)apply_options(options());
  const std::scoped_lock lock(registry().mutex);
  if (!registry().listeners.emplace(address.name(), this).second) {
    return failure(std::errc::address_in_use);
  }
  return address;
}

Result<void> LocalListener::apply_options(const ChannelOptions& changed) {
  const std::scoped_lock lock(registry().mutex);
  backlog_limit_ = static_cast<std::size_t>(changed.socket.backlog.value_or(default_backlog));
  return {};
}

Result<void> LocalListener::offer(const Address& address, IncomingConnection connection) {
  std::unique_lock lock(registry().mutex);
  const auto entry = registry().listeners.find(address.name());
  if (entry == registry().listeners.end()) return failure(std::errc::connection_refused);
  LocalListener& listener = *entry->second;
  if (listener.backlog_.size() >= listener.backlog_limit_) {
    return failure(
        {std::make_error_code(std::errc::connection_refused), "the listener's backlog is full"});
  }
  listener.backlog_.push_back(std::move(connection));
  Runnable wake = [self = wrap<Channel>(listener), &listener] { listener.defer_input(); };
  const EventLoop loop = listener.event_loop();
  lock.unlock();
  core_of(loop)->post(std::move(wake));
  return {};
}

void LocalListener::resume_input() {
  unsigned accepted = 0;
  for (bool more = true; more && !closing && wants_input() && accepted < io::max_burst;
       ++accepted) {
    std::unique_lock lock(registry().mutex);
    if (backlog_.empty()) break;
    IncomingConnection connection = backlog_.pop_front();
    lock.unlock();
    more = deliver(std::move(connection));
  }
  if (accepted == 0 || closing) return;
  defer_input();
  pipeline().fire_channel_read_complete();
}

void LocalListener::close_transport(bool /*graceful*/) noexcept {
  if (!was_active()) return;
  std::unique_lock lock(registry().mutex);
  registry().listeners.erase(std::string(local_address().name()));
  const PooledQueue<IncomingConnection> refused(std::move(backlog_));
  lock.unlock();
}

void LocalClient::connect(const Address& remote, Completion& done) {
  auto [near, far] = make_local_connection();
  const Address local = unused_address();
  const auto attempt = [&]() -> Result<void> {
    if (closing) return failure(Errc::closed_channel);
    if (was_active()) return failure(std::errc::already_connected);
    if (remote.family() != Address::Family::local)
      return failure(std::errc::address_family_not_supported);
    return LocalListener::offer(remote,
                                {.socket = {}, .remote_address = local, .driver = std::move(far)});
  };
  if (const Result<void> offered = attempt(); !offered) {
    return complete(done, failure(offered.error().with_context("connect " + remote.to_string())));
  }
  attach(std::move(near), local, remote);
  done.finish();
  pipeline().fire_channel_active();
}

}  // namespace seine::detail
