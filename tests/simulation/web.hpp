#pragma once

#include <deque>
#include <optional>

#include <seine/http/message.hpp>

#include "simulation/secure.hpp"

namespace seine::test {

/// A request, whose body the server echoes. Its target is its number.
struct Exchange {
  [[nodiscard]] Bytes body() const { return payload(number, size); }
  [[nodiscard]] http::RequestHead head() const;

  const std::size_t number;
  const std::size_t size;
  /// A POST must never be sent again once the server has had it.
  const bool is_post;
  std::size_t times_served = 0;
  /// Its write has succeeded.
  bool is_sent = false;
};

/// A host `server` that speaks HTTP/1.1 and HTTP/2 on port 80, and the requests for it.
class Web {
 public:
  /// With few streams, a request may be refused, which only an `http::Client` sends again.
  Web(Trial& own_trial, bool may_allow_few_streams);

  Exchange& add_exchange();

  /// For a response that came whole.
  void check(const Exchange& exchange, int status, const Bytes& body) const;

  Trial& trial;
  const std::optional<TlsContexts> tls;
  const bool allows_few_streams;
  std::deque<Exchange> exchanges;
};

/// Sends some requests to `web` with an `http::Client`.
void use_client(Web& web, bool uses_http2);

/// Sends some over one connection of its own: pipelined, or as streams.
void use_connection(Web& web, bool uses_http2);

}  // namespace seine::test
