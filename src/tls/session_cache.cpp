#include "session_cache.hpp"

#include <utility>

namespace seine::tls::detail {
namespace {

/// Enough for a few connections that start together.
constexpr std::size_t max_per_server = 4;

}  // namespace

void SessionCache::put(const std::string& server, const SSL_SESSION* session) {
  if (max_servers_ == 0 || SSL_SESSION_is_resumable(session) != 1) return;
  Owned<SSL_SESSION> copy(SSL_SESSION_dup(session));
  if (!copy) return;

  const std::scoped_lock lock(mutex_);
  if (const auto found = by_server_.find(server); found != by_server_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
  } else {
    if (entries_.size() == max_servers_) {
      by_server_.erase(entries_.back().server);
      entries_.pop_back();
    }
    entries_.push_front({.server = server});
    by_server_.emplace(entries_.front().server, entries_.begin());
  }
  auto& sessions = entries_.front().sessions;
  if (sessions.size() == max_per_server) sessions.erase(sessions.begin());
  sessions.push_back(std::move(copy));
}

Owned<SSL_SESSION> SessionCache::take(const std::string& server) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_server_.find(server);
  if (found == by_server_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  auto& sessions = entries_.front().sessions;
  std::erase_if(sessions,
                [](auto& kept) { return has_expired(SSL_SESSION_get0_peer(kept.get())); });
  if (sessions.empty()) return nullptr;
  Owned<SSL_SESSION> session = std::move(sessions.back());
  sessions.pop_back();
  return session;
}

}  // namespace seine::tls::detail
