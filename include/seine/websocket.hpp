#pragma once

/// \file
/// All of `seine::websocket`, and of the libraries that it needs.

#include "seine/http.hpp"
#include "seine/websocket/client.hpp"
#include "seine/websocket/connect.hpp"
#include "seine/websocket/message.hpp"
#include "seine/websocket/options.hpp"
#include "seine/websocket/server.hpp"
#include "seine/websocket/stream.hpp"
