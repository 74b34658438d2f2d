#pragma once

/// \file
/// The version of these headers, for `#if`.

/// The parts of the version, as in 0.1.0.
///@{
#define SEINE_VERSION_MAJOR 0
#define SEINE_VERSION_MINOR 1
#define SEINE_VERSION_PATCH 0
///@}
