#pragma once

/// \file
/// All of `seine::compress`, and of the libraries that it needs.

#include "seine/compress/compressor.hpp"
#include "seine/compress/decompressor.hpp"
#include "seine/compress/format.hpp"
#include "seine/compress/handlers.hpp"
#include "seine/seine.hpp"
