#include <atomic>
#include <cstdlib>

#include "base/text.hpp"
#include "io/backend.hpp"
#include "io/epoll/epoll_backend.hpp"
#include "seine/base/log.hpp"

#if SEINE_HAS_IO_URING
#include "io/uring/uring_backend.hpp"
#endif

namespace seine::io {
namespace {

Result<std::unique_ptr<Backend>> make_uring() {
#if SEINE_HAS_IO_URING
  return UringBackend::create();
#else
  return failure({Errc::transport_unavailable, "io_uring is not built in; use auto or epoll"});
#endif
}

Result<Transport> transport_from_environment() {
  const char* name = std::getenv("SEINE_TRANSPORT");
  if (!name || detail::trim(name).empty()) return Transport::automatic;
  Result<Transport> transport = parse_transport(name);
  if (!transport) return failure(transport.error().with_context("SEINE_TRANSPORT"));
  return transport;
}

void report_fallback(const Error& cause) {
  static std::atomic_flag reported;
  if (SEINE_HAS_IO_URING && !reported.test_and_set()) {
    log(LogLevel::info, cause.message() + "; falling back to epoll");
  }
}

}  // namespace

Result<std::unique_ptr<Backend>> make_backend(Transport transport) {
  if (transport == Transport::automatic) {
    const Result<Transport> chosen = transport_from_environment();
    if (!chosen) return failure(chosen.error());
    transport = *chosen;
  }
  if (transport != Transport::epoll) {
    Result<std::unique_ptr<Backend>> backend = make_uring();
    if (backend || transport == Transport::io_uring) return backend;
    report_fallback(backend.error());
  }
  return make_epoll_backend();
}

}  // namespace seine::io
