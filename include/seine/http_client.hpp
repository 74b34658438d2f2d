#pragma once

/// \file
/// All of `seine::http_client`, and of the libraries that it needs.

#include "seine/http2.hpp"
#include "seine/http_client/client.hpp"
