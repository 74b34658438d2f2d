#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "seine/base/address.hpp"
#include "seine/loop/event_loop.hpp"

namespace seine::dns {

namespace detail {
class ResolverCore;
}

/// The kinds of address that a `Resolver` looks for.
enum class Families : std::uint8_t {
  both,  ///< A and AAAA records.
  ipv4,  ///< A records alone.
  ipv6,  ///< AAAA records alone.
};

/// The options of a `Resolver`. The cache's size and the caps hold for each loop that uses it.
struct ResolverOptions {
  /// Tried in order: `10.0.0.2`, `10.0.0.2:5353`, `::1` or `[::1]:5353`. If empty, the system's.
  std::vector<std::string> servers = {};

  /// Appended in turn to a name that has no trailing dot. If empty, the system's servers come with
  /// the system's domains, and others with none. `{"."}` turns searching off.
  std::vector<std::string> search_domains = {};

  /// A name with at least this many dots is tried as it is before the search domains, and any
  /// other after them. By default 1, or the system's value with the system's domains.
  std::optional<int> ndots = {};

  /// Which addresses to ask for.
  Families families = Families::both;

  /// Read once, by the constructor. Its names are never sent to a server. If empty, none is read.
  std::string hosts_file = "/etc/hosts";

  /// How long to wait for one server in the first round. Each round doubles it.
  Duration timeout = std::chrono::seconds(2);

  /// The rounds through all the servers.
  int attempts = 2;

  /// The limit on a whole look-up, the wait for its turn included. Zero means none.
  Duration total_timeout = std::chrono::seconds(15);

  /// The most names to remember. A name counts once for every 16 of its addresses. Zero turns the
  /// cache off.
  std::size_t cache_size = 4096;

  /// An answer is remembered for at least this long, whatever its TTL says.
  Duration min_ttl = {};
  /// And for at most this long.
  Duration max_ttl = std::chrono::hours(1);

  /// How long to remember that a name has no address.
  Duration negative_ttl = std::chrono::seconds(5);

  /// The most names that the servers are asked about at once. Further ones wait for their turn.
  std::size_t max_in_flight = 64;

  /// The most names that may wait. A further one fails with `Errc::rejected`.
  std::size_t max_waiting = 4096;
};

/// Finds hosts' addresses by DNS, on the loop that asks, and remembers them for their TTL.
///
///     dns::Resolver resolver({.servers = {"10.0.0.2"}});
///     Future<Channel> channel =
///         Bootstrap{}.group(loops).resolver(resolver).handler(init).connect("db.internal", 5432);
///
/// A look-up fails through its future. A counted handle that any thread may call, for any loop.
/// Each loop has a cache of its own, which the copies share. Look-ups that are under way go on
/// after the last copy is dropped.
class Resolver {
 public:
  /// With the system's servers and the default options.
  Resolver() : Resolver(ResolverOptions{}) {}

  /// Reads the hosts file. Throws `Errc::invalid_option`.
  explicit Resolver(const ResolverOptions& options);

  /// Moving copies, so that no handle is ever empty.
  Resolver(const Resolver&) = default;
  Resolver& operator=(const Resolver&) = default;

  /// A future on `loop` for the addresses of `host`, each with `port`: at least one, best first.
  /// A numeric host gives itself. The future may be done when this returns.
  ///
  /// It fails with `Errc::unknown_host` if the name has no address, `Errc::resolve_failed` if the
  /// servers fail or stay silent, `Errc::invalid_address`, `Errc::rejected` or
  /// `Errc::loop_shut_down`. Calls for one name on one loop share a look-up, which ends early only
  /// if all of them cancel their futures.
  [[nodiscard]] Future<std::vector<Address>> resolve(const EventLoop& loop, std::string_view host,
                                                     std::uint16_t port = 0) const;

  /// The same, which makes this a `seine::Resolver` for a bootstrap.
  [[nodiscard]] Future<std::vector<Address>> operator()(const EventLoop& loop,
                                                        std::string_view host,
                                                        std::uint16_t port) const {
    return resolve(loop, host, port);
  }

 private:
  std::shared_ptr<detail::ResolverCore> core_;
};

}  // namespace seine::dns
