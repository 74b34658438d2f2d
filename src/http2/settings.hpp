#pragma once

#include "seine/http2/client.hpp"
#include "seine/http2/server.hpp"

namespace seine::http2::detail {

/// The options of either side, checked. A client has no use for some, and leaves them at zero.
struct Settings {
  /// Both throw `Errc::invalid_option`.
  explicit Settings(const ServerOptions& options);
  explicit Settings(const ClientOptions& options);

  bool is_server;
  http::ServerCodecOptions http;
  ConnectionOptions connection;
  std::size_t stream_window;
  std::uint32_t max_streams = 0;
  std::size_t max_interim = 0;

 private:
  void check() const;
};

/// When a wait within a drain ends. It leaves half of the time to what follows.
TimePoint end_of_wait(const Draining& drain, TimePoint now, Duration wanted) noexcept;

/// `what`, and the option that it has run into.
[[gnu::cold]] std::string with_option(std::string_view what, std::string_view option,
                                      std::uint64_t value);
[[gnu::cold]] std::string with_option(std::string_view what, std::string_view option,
                                      Duration value);

}  // namespace seine::http2::detail
