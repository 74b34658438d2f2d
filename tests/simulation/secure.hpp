#pragma once

#include <seine/tls/handler.hpp>

#include "simulation/conversation.hpp"

namespace seine::test {

/// What the two sides of TLS need, for the host `server`.
struct TlsContexts {
  tls::ServerContext server;
  tls::ClientContext client;
};

/// Makes the certificates. Call it before any trial.
void prepare_tls();

/// Of either version. Some resume sessions.
TlsContexts draw_tls(Trial& trial);

/// `inner` behind TLS.
Protocol over_tls(Trial& trial, Protocol inner);

}  // namespace seine::test
