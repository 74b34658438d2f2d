// Steps that are not timed, on one connection at a time.

#pragma once

#include <cstdint>
#include <string_view>

#include "connection.hpp"
#include "engine.hpp"
#include "protocol.hpp"

namespace load {

/// Sends `request`, and polls until its whole reply is verified.
void round_trip(Engine& engine, Protocol& protocol, Connection& connection,
                std::string_view request);

/// Opens `connection`, and makes it ready for its first batch.
void establish(Engine& engine, Protocol& protocol, Connection& connection, std::uint16_t port);

}  // namespace load
