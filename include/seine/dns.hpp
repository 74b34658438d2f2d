#pragma once

/// \file
/// All of `seine::dns`, and of the libraries that it needs.

#include "seine/dns/resolver.hpp"
#include "seine/seine.hpp"
