#pragma once

#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "dns/cache.hpp"
#include "dns/settings.hpp"

namespace seine::dns::detail {

/// One call of `Resolver::resolve`.
struct Request {
  /// Valid, in lower case, and not an address.
  std::string host;
  std::uint16_t port;
  Promise<Addresses> promise;
  /// Keeps the resolver, and so its part on this loop, until the request has ended.
  std::shared_ptr<ResolverCore> resolver;
};

/// What one resolver has on one loop: a cache, and the look-ups that callers wait for. Loop-only.
///
/// Completing a promise runs listeners, which may resolve, cancel or drop the resolver. So that is
/// done only while the members are consistent, and while a reference keeps this alive.
class LoopResolver : public std::enable_shared_from_this<LoopResolver> {
 public:
  LoopResolver(EventLoop loop, std::shared_ptr<const Settings> settings) noexcept;

  void resolve(Request request);

 private:
  struct Lookup;

  Result<std::shared_ptr<Lookup>> join_or_add(std::string name);
  void withdraw(Lookup& lookup, std::list<Request>::iterator request);
  void start_waiting();
  void time_out(Lookup& lookup);
  void finish(Lookup& lookup, const Answer& answer);
  void remove(Lookup& lookup);

  EventLoop loop_;
  std::shared_ptr<const Settings> settings_;
  Cache cache_;
  /// Those in flight and those that wait.
  std::unordered_map<std::string_view, std::shared_ptr<Lookup>> lookups_;
  std::list<Lookup*> waiting_;
  bool starting_ = false;
};

}  // namespace seine::dns::detail
