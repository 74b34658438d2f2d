#include "simulation/secure.hpp"

#include <optional>

#include "support/certificates.hpp"

namespace seine::test {
namespace {

/// Reading files would take longer than a trial, so trials share all that keeps no sessions.
struct Shared {
  tls::ClientContextOptions client_options(tls::Version version, std::size_t sessions) const {
    return {.ca_file = files.ca, .max_version = version, .session_cache_size = sessions};
  }

  Certificates files;
  const Identity identity = files.issue({.common_name = "server", .names = "DNS:server"});
  const tls::ServerContext server{{.certificate_file = identity.certificate,
                                   .key_file = identity.key,
                                   .alpn = {"h2", "http/1.1"}}};
  const tls::ClientContext old_client{client_options(tls::Version::tls_1_2, 0)};
  const tls::ClientContext new_client{client_options(tls::Version::tls_1_3, 0)};
};

std::optional<Shared> shared;

}  // namespace

void prepare_tls() {
  if (shared) return;
  // So that the keys are the same in every process.
  const Simulation seeded;
  shared.emplace();
}

TlsContexts draw_tls(Trial& trial) {
  const bool is_old = trial.chance(0.3);
  if (trial.chance(0.85)) return {shared->server, is_old ? shared->old_client : shared->new_client};
  const tls::Version version = is_old ? tls::Version::tls_1_2 : tls::Version::tls_1_3;
  return {shared->server, tls::ClientContext(shared->client_options(version, 4))};
}

Protocol over_tls(Trial& trial, Protocol inner) {
  const TlsContexts contexts = draw_tls(trial);
  // A record is passed on only when it is whole.
  constexpr std::size_t records = std::size_t{2} * 17 << 10;
  return {.add_to_server =
              [=](Pipeline& pipeline) {
                pipeline.add_last<tls::ServerHandler>(contexts.server);
                inner.add_to_server(pipeline);
              },
          .add_to_client =
              [=](Pipeline& pipeline) {
                pipeline.add_last<tls::ClientHandler>(contexts.client, "server");
                inner.add_to_client(pipeline);
              },
          .slack = inner.slack + records,
          .can_half_close = inner.can_half_close};
}

}  // namespace seine::test
