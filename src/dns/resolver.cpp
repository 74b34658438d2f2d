#include "seine/dns/resolver.hpp"

#include <mutex>
#include <unordered_map>

#include "base/simulator.hpp"
#include "dns/hosts.hpp"
#include "dns/loop_resolver.hpp"
#include "seine/base/endpoint.hpp"

namespace seine::dns {
namespace detail {
namespace {

/// What a loop owns of the resolvers that it has served. Each part keeps its key alive.
struct LoopParts {
  struct Part {
    explicit Part(Future<void> resolver_dropped) : dropped(std::move(resolver_dropped)) {}
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;

    ~Part() {
      resolver.reset();
      dropped.cancel();
    }

    std::shared_ptr<LoopResolver> resolver;
    Future<void> dropped;
  };

  std::unordered_map<const Settings*, Part> by_settings;
};

}  // namespace

/// What the copies of a `Resolver` share. Any thread.
class ResolverCore {
 public:
  explicit ResolverCore(const ResolverOptions& options)
      : settings_(std::make_shared<const Settings>(options)),
        hosts_(options.hosts_file, options.families) {}

  [[nodiscard]] const Hosts& hosts() const noexcept { return hosts_; }

  /// Loop-only.
  LoopResolver& part_on(const EventLoop& loop) {
    auto& parts = loop.local<LoopParts>().by_settings;
    const Settings* const key = settings_.get();
    if (const auto known = parts.find(key); known != parts.end()) return *known->second.resolver;

    LoopParts::Part& part = parts.try_emplace(key, until_dropped(loop)).first->second;
    part.resolver = std::make_shared<LoopResolver>(loop, settings_);
    part.dropped.add_listener([&parts, key, alive = std::weak_ptr(part.resolver)](const Result<>&) {
      if (!alive.expired()) parts.erase(key);
    });
    return *part.resolver;
  }

 private:
  /// A future that ends when this is destroyed. Unlike a task, its listener reaches a full loop.
  Future<void> until_dropped(const EventLoop& loop) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(loops_, [](const Promise<void>& terminated) { return terminated.is_done(); });
    return loops_.emplace_back(loop).future();
  }

  std::shared_ptr<const Settings> settings_;
  Hosts hosts_;
  std::mutex mutex_;
  std::vector<Promise<void>> loops_;
};

namespace {

void resolve_on_loop(const EventLoop& loop, Request request) {
  if (request.promise.is_done()) return;
  if (loop.is_shutting_down()) {
    request.promise.try_set(for_caller(failure(Errc::loop_shut_down), request.host, request.port));
    return;
  }
  LoopResolver& part = request.resolver->part_on(loop);
  part.resolve(std::move(request));
}

void post_to_loop(const EventLoop& loop, Request request) {
  const auto shared = std::make_shared<Request>(std::move(request));
  Runnable task = [loop, shared] { resolve_on_loop(loop, std::move(*shared)); };
  if (const Result<void> queued = loop.try_execute(task); !queued) {
    const Error error = loop.is_shutting_down() ? Errc::loop_shut_down : queued.error();
    shared->promise.try_set(for_caller(failure(error), shared->host, shared->port));
  }
}

}  // namespace
}  // namespace detail

Resolver::Resolver(const ResolverOptions& options)
    : core_(std::make_shared<detail::ResolverCore>(options)) {}

Future<std::vector<Address>> Resolver::resolve(const EventLoop& loop, std::string_view host,
                                               std::uint16_t port) const {
  Promise<detail::Addresses> promise(loop);
  Future<detail::Addresses> future = promise.future();
  const Result<Endpoint> target = Endpoint::parse(host, port);
  if (!target) {
    promise.set(failure(target.error().with_context("resolve")));
  } else if (target->host_name().empty()) {
    promise.set(detail::Addresses{target->address()});
  } else if (auto* simulator = seine::detail::Simulator::current) {
    return simulator->resolve(loop, target->host_name(), port);
  } else if (const detail::Addresses* listed = core_->hosts().find(target->host_name())) {
    promise.set(detail::for_caller(*listed, target->host_name(), port));
  } else {
    (loop.in_event_loop() ? detail::resolve_on_loop : detail::post_to_loop)(
        loop, {.host = target->host_name(),
               .port = port,
               .promise = std::move(promise),
               .resolver = core_});
  }
  return future;
}

}  // namespace seine::dns
