#pragma once

#include <cstddef>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "openssl.hpp"

namespace seine::tls::detail {

/// The sessions that a client can resume, for the servers that it has used last. Any thread.
class SessionCache {
 public:
  explicit SessionCache(std::size_t max_servers) : max_servers_(max_servers) {}

  /// Keeps a copy, since OpenSSL voids a connection's own session if it ends without close_notify.
  void put(const std::string& server, const SSL_SESSION* session);

  /// Null if there is none.
  Owned<SSL_SESSION> take(const std::string& server);

 private:
  struct Entry {
    std::string server;
    /// The newest last.
    std::vector<Owned<SSL_SESSION>> sessions = {};
  };

  const std::size_t max_servers_;
  std::mutex mutex_;
  /// The last used first.
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_server_;
};

}  // namespace seine::tls::detail
