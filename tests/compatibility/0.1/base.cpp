// Errors, addresses, callbacks, time and the log.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <expected>
#include <future>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <seine/seine.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using namespace std::chrono_literals;

void check_error_codes() {
  const std::vector<Errc> codes{Errc::exception,
                                Errc::cancelled,
                                Errc::abandoned,
                                Errc::rejected,
                                Errc::would_deadlock,
                                Errc::illegal_state,
                                Errc::invalid_argument,
                                Errc::invalid_option,
                                Errc::out_of_bounds,
                                Errc::malformed_varint,
                                Errc::invalid_address,
                                Errc::unknown_host,
                                Errc::transport_unavailable,
                                Errc::loop_shut_down,
                                Errc::closed_channel,
                                Errc::aborted,
                                Errc::end_of_stream,
                                Errc::not_connected,
                                Errc::connect_timeout,
                                Errc::close_timeout,
                                Errc::write_stalled,
                                Errc::write_queue_full,
                                Errc::read_timeout,
                                Errc::write_timeout,
                                Errc::unhandled_message,
                                Errc::unsupported_message,
                                Errc::unreachable_handler,
                                Errc::pipeline_error,
                                Errc::decoder_error,
                                Errc::no_progress,
                                Errc::frame_too_long,
                                Errc::truncated_frame,
                                Errc::malformed_input,
                                Errc::output_too_large,
                                Errc::file_truncated,
                                Errc::resolve_failed,
                                Errc::acquire_timeout,
                                Errc::slow_member,
                                Errc::truncated_stream,
                                Errc::handshake_failed,
                                Errc::handshake_timeout,
                                Errc::tls_error,
                                Errc::deadline_passed,
                                Errc::draining,
                                Errc::unsupported_feature};
  std::set<std::error_code> distinct;
  for (const Errc code : codes) {
    check(make_error_code(code));
    check(Error(code).code() == code && !Error(code).message().empty());
    distinct.insert(code);
  }
  check(distinct.size() == codes.size());
  constexpr std::is_error_code_enum<Errc> converts;
  static_assert(converts);
}

void check_errors() {
  const Error refused(std::errc::connection_refused);
  check(refused == std::errc::connection_refused && !(refused == Errc::rejected));
  check(refused == Error(std::make_error_code(std::errc::connection_refused)));
  check(Error(Errc::read_timeout) == std::errc::timed_out);
  check(Error(std::future_errc::no_state).code() == std::future_errc::no_state);
  check(Error(Errc::rejected, "my words").message() == "my words");
  check(Error(std::errc::timed_out, "my words") == std::errc::timed_out);
  const std::string placed = refused.with_context("dial").message();
  check(placed.starts_with("dial:") && placed.ends_with(refused.message()));

  const Error wrapped(Errc::decoder_error, refused);
  check(wrapped == Errc::decoder_error && *wrapped.cause() == refused && !refused.cause());
  check(throws(refused, [&] { refused.raise(); }));
  try {
    throw std::domain_error("mine");
  } catch (...) {
    const Error caught = Error::from_current_exception();
    check(caught == Errc::exception && caught.exception() && !refused.exception());
  }

  const Exception exception(refused);
  check(exception.error() == refused && exception.what() == refused.message());
}

void check_results() {
  const Result<> fine;
  const Result<int> failed = failure(Errc::rejected);
  const std::expected<int, Error>& standard = failed;
  check(fine && standard.error() == Errc::rejected);
  check(throws(Errc::rejected, [&] { return failed.value(); }));
  const std::bad_expected_access<Error> access(Errc::rejected);
  check(access.error() == Errc::rejected);
}

void check_addresses() {
  const Address none;
  check(none.family() == Address::Family::none && !none.is_ip());

  const Address ipv4(std::array<std::uint8_t, 4>{127, 0, 0, 1}, 80);
  check(ipv4 == Address::parse("127.0.0.1:80").value());
  check(ipv4.family() == Address::Family::ipv4 && ipv4.host() == "127.0.0.1");
  check(ipv4.port() == 80 && ipv4.ip().size() == 4 && !ipv4.is_wildcard());

  const Address ipv6(std::array<std::uint8_t, 16>{}, 443, 0);
  check(ipv6 == Address::parse("[::]", 443).value());
  check(ipv6.family() == Address::Family::ipv6 && ipv6.is_wildcard() && ipv6.scope() == 0);
  check(ipv6.to_string() == "[::]:443");

  const Address path = Address::unix_socket("/run/app.sock").value();
  check(path.family() == Address::Family::unix_socket && path.name() == "/run/app.sock");
  check(Address::local("jobs").family() == Address::Family::local);
  check(Address::local("jobs").to_string() == "local:jobs");
  check(fails_with(Errc::invalid_address, Address::parse("example.com", 80)));
}

void check_endpoints() {
  const Endpoint named = Endpoint::parse("Example.COM:80").value();
  check(named == Endpoint::parse("example.com", 80).value());
  check(named.host_name() == "example.com" && named.port() == 80);
  check(named.to_string() == "example.com:80");

  const Address address = Address::parse("[::1]:80").value();
  check(Endpoint(address).address() == address && Endpoint(address).host_name().empty());
  check(Endpoint().address() == Address());
}

void check_callbacks() {
  const Callback<int(int)> empty{};
  check(!static_cast<bool>(empty));
  Callback<int(int)> add = [owned = std::make_unique<int>(40)](int more) { return *owned + more; };
  int sum = 0;
  Runnable task = [&sum, add = std::move(add)]() mutable { sum = add(2); };
  task();
  check(sum == 42);
}

void check_time() {
  const Duration zero;
  check(zero == 0ns && Duration(2s) == 2000ms);
  check(Duration(std::chrono::hours::max()) == std::chrono::nanoseconds::max());
  const TimePoint start;
  check(deadline_after(start, 5s) == start + 5s && deadline_after(start, -5s) == start);
  check(deadline_after(start + 1s, std::chrono::hours::max()) == TimePoint::max());
  check(calendar_time() > std::chrono::sys_seconds());
}

void check_log() {
  std::vector<std::string> lines;
  const LogSink sink = [&](LogLevel /*level*/, std::string_view line) { lines.emplace_back(line); };
  set_log_sink(sink, LogLevel::warning);
  check(is_logged(LogLevel::error) && !is_logged(LogLevel::info));
  log(LogLevel::debug, "left out");
  log(LogLevel::warning, "one\nline");
  set_log_sink({});
  check(lines.size() == 1 && lines[0].contains("line") && !lines[0].contains('\n'));
}

void check_text() {
  static_assert(equals_ignoring_case("Host", "hOST") && to_lower('A') == 'a');
  check(to_lower("Example.COM") == "example.com");
  check(quote("a\nb").contains("a\\x0") && !quote("a\nb").contains('\n'));
  check(describe(250ms).contains("250"));
}

void check_transports() {
  check(to_string(Transport::automatic) == "auto");
  check(to_string(Transport::io_uring) == "io_uring" && to_string(Transport::epoll) == "epoll");
  check(to_string(Transport::kqueue) == "kqueue" && to_string(Transport::iocp) == "iocp");
  check(parse_transport("POLL") == Transport::poll && !parse_transport("no such thing"));
  check(std::ranges::count(available_transports(), Transport::poll) == 1);
}

}  // namespace

int main() {
  check_error_codes();
  check_errors();
  check_results();
  check_addresses();
  check_endpoints();
  check_callbacks();
  check_time();
  check_log();
  check_text();
  check_transports();
}
