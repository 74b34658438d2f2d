#include "settings.hpp"

#include <algorithm>

#include "seine/base/text.hpp"
#include "seine/http/rules.hpp"

namespace seine::http2::detail {
namespace {

void require(bool holds, std::string_view option, std::string_view rule) {
  if (holds) return;
  Error(Errc::invalid_option, "option " + std::string(option) + " must " + std::string(rule))
      .raise();
}

}  // namespace

Settings::Settings(const ServerOptions& options)
    : is_server(true),
      http(options.http),
      connection(options.connection),
      stream_window(options.stream_window),
      max_streams(options.max_streams) {
  require(max_streams > 0, "max_streams", "be at least 1");
  check();
}

Settings::Settings(const ClientOptions& options)
    : is_server(false),
      http{.limits = options.limits,
           .head_timeout = options.head_timeout,
           .body_timeout = {},
           .idle_timeout = {},
           .send_timeout = options.send_timeout},
      connection(options.connection),
      stream_window(options.stream_window),
      max_interim(options.max_interim) {
  check();
}

void Settings::check() const {
  http::check_limits(http.limits);
  require(stream_window > 0 && stream_window <= std::size_t{256} << 20, "stream_window",
          "be from 1 byte to 256 MiB");
  require(
      connection.ping_interval <= Duration::zero() || connection.ping_timeout > Duration::zero(),
      "ping_timeout", "be more than zero");
  require(connection.budget_period > Duration::zero(), "budget_period", "be more than zero");
  // The peer's first SETTINGS takes one of each.
  require(connection.max_empty_frames > 0, "max_empty_frames", "be at least 1");
  require(connection.max_queued_replies > 0, "max_queued_replies", "be at least 1");
}

TimePoint end_of_wait(const Draining& drain, TimePoint now, Duration wanted) noexcept {
  return deadline_after(now, std::min<Duration>(wanted, (drain.deadline - now) / 2));
}

std::string with_option(std::string_view what, std::string_view option, std::uint64_t value) {
  return std::string(what) + ": option " + std::string(option) + " is " + std::to_string(value);
}

std::string with_option(std::string_view what, std::string_view option, Duration value) {
  return std::string(what) + ": option " + std::string(option) + " is " + describe(value);
}

}  // namespace seine::http2::detail
