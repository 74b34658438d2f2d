#pragma once

/// \file
/// All of `seine::testing`, and of the libraries that it needs.

#include "seine/seine.hpp"
#include "seine/testing/decoder_verifier.hpp"
#include "seine/testing/embedded_channel.hpp"
#include "seine/testing/seeds.hpp"
#include "seine/testing/simulation.hpp"
#include "seine/testing/simulation_options.hpp"
