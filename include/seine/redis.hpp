#pragma once

/// \file
/// All of `seine::redis`, and of the libraries that it needs.

#include "seine/redis/codec.hpp"
#include "seine/redis/command.hpp"
#include "seine/redis/value.hpp"
#include "seine/seine.hpp"
