#pragma once

// What every context starts with. See docs/contributing.md.

#include <seine/compress.hpp>
#include <seine/dns.hpp>
#include <seine/http.hpp>
#include <seine/http2.hpp>
#include <seine/http_client.hpp>
#include <seine/redis.hpp>
#include <seine/seine.hpp>
#include <seine/testing.hpp>
#include <seine/tls.hpp>
#include <seine/websocket.hpp>

#include "snippets/includes.inc"

/// Stands for a handler that a snippet names and leaves to its reader.
struct SomeHandler : seine::Handler {};
