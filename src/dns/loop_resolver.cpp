#include "dns/loop_resolver.hpp"

#include <optional>

#include "base/text.hpp"
#include "dns/query.hpp"

namespace seine::dns::detail {

/// One name and the callers that want it. It is in `waiting_` until it has a query.
struct LoopResolver::Lookup {
  std::string name;
  std::list<Request> requests;
  std::list<Lookup*>::iterator place_in_line;
  Timer deadline;
  std::optional<Query> query;
};

LoopResolver::LoopResolver(EventLoop loop, std::shared_ptr<const Settings> settings) noexcept
    : loop_(std::move(loop)),
      settings_(std::move(settings)),
      cache_(settings_->options.cache_size) {}

void LoopResolver::resolve(Request request) {
  const auto answer = [&](const Result<Addresses>& found) {
    request.promise.try_set(for_caller(found, request.host, request.port));
  };
  // Without search domains, the name means the same with and without its dot.
  std::string name = request.host;
  if (!settings_->searches() && !name.ends_with('.')) name += '.';
  if (const Result<Addresses>* cached = cache_.find(name, loop_.now())) return answer(*cached);

  const std::shared_ptr<LoopResolver> self = shared_from_this();
  const Future<Addresses> future = request.promise.future();
  std::weak_ptr<Lookup> weak;
  std::list<Request>::iterator place;
  if (const Result<std::shared_ptr<Lookup>> lookup = join_or_add(std::move(name))) {
    weak = *lookup;
    place = (*lookup)->requests.insert((*lookup)->requests.end(), std::move(request));
  } else {
    return answer(failure(lookup.error()));
  }
  // A look-up is gone before it completes its promises, so this finds it only after a cancel.
  future.add_listener([this, weak, place](const Result<Addresses>&) {
    if (Lookup* lookup = weak.lock().get()) withdraw(*lookup, place);
  });
  start_waiting();
}

Result<std::shared_ptr<LoopResolver::Lookup>> LoopResolver::join_or_add(std::string name) {
  if (const auto known = lookups_.find(name); known != lookups_.end()) return known->second;
  const ResolverOptions& options = settings_->options;
  if (lookups_.size() >= options.max_in_flight &&
      lookups_.size() - options.max_in_flight >= options.max_waiting) {
    return failure({Errc::rejected, "too many look-ups: option max_in_flight is " +
                                        std::to_string(options.max_in_flight) +
                                        " and option max_waiting is " +
                                        std::to_string(options.max_waiting)});
  }
  auto lookup = std::make_shared<Lookup>();
  lookup->name = std::move(name);
  lookup->place_in_line = waiting_.insert(waiting_.end(), lookup.get());
  lookup->deadline = Timer(loop_, [this, late = lookup.get()] { time_out(*late); });
  if (options.total_timeout > Duration::zero()) lookup->deadline.arm(options.total_timeout);
  lookups_.emplace(lookup->name, lookup);
  return lookup;
}

void LoopResolver::withdraw(Lookup& lookup, std::list<Request>::iterator request) {
  const std::shared_ptr<LoopResolver> self = shared_from_this();
  lookup.requests.erase(request);
  if (!lookup.requests.empty()) return;
  remove(lookup);
  start_waiting();
}

void LoopResolver::start_waiting() {
  // A query may end as it starts, and a long line of those must not nest.
  if (std::exchange(starting_, true)) return;
  while (!waiting_.empty() &&
         lookups_.size() - waiting_.size() < settings_->options.max_in_flight) {
    Lookup& lookup = *waiting_.front();
    if (loop_.is_shutting_down()) {
      finish(lookup, {.addresses = failure(Errc::loop_shut_down)});
      continue;
    }
    waiting_.pop_front();
    lookup.query.emplace(loop_, *settings_, lookup.name,
                         [this, &lookup](const Answer& answer) { finish(lookup, answer); });
    lookup.query->start();
  }
  starting_ = false;
}

void LoopResolver::time_out(Lookup& lookup) {
  const Error error(Errc::resolve_failed, "no name server answered: option total_timeout is " +
                                              seine::describe(settings_->options.total_timeout));
  lookup.query ? lookup.query->give_up(error) : finish(lookup, {.addresses = failure(error)});
}

void LoopResolver::finish(Lookup& lookup, const Answer& answer) {
  const std::shared_ptr<LoopResolver> self = shared_from_this();
  std::list<Request> requests = std::move(lookup.requests);
  cache_.add(lookup.name, answer, loop_.now());
  remove(lookup);
  for (Request& request : requests) {
    request.promise.try_set(for_caller(answer.addresses, request.host, request.port));
  }
  start_waiting();
}

void LoopResolver::remove(Lookup& lookup) {
  if (!lookup.query) waiting_.erase(lookup.place_in_line);
  lookups_.erase(lookups_.find(lookup.name));
}

}  // namespace seine::dns::detail
