#pragma once

/// \file
/// All of `seine::http2`, and of the libraries that it needs.

#include "seine/http.hpp"
#include "seine/http2/client.hpp"
#include "seine/http2/connection.hpp"
#include "seine/http2/error.hpp"
#include "seine/http2/server.hpp"
