#pragma once

/// \file
/// All of `seine::tls`, and of the libraries that it needs.

#include "seine/seine.hpp"
#include "seine/tls/alpn.hpp"
#include "seine/tls/context.hpp"
#include "seine/tls/handler.hpp"
