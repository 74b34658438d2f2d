#pragma once

#include <string>

#include <seine/seine.hpp>

namespace examples {

/// The `main` of an example server: reads the flags, binds, and serves each connection through
/// `initializer` until SIGINT or SIGTERM. Gives the exit status.
int serve(int argc, char** argv, const std::string& description,
          const seine::Initializer& initializer);

}  // namespace examples
