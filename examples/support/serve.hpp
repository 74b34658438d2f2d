#pragma once

#include <string>
#include <vector>

#include <seine/seine.hpp>

#include "support/flags.hpp"

namespace examples {

/// The `main` of an example TCP server: reads the flags, binds, and serves each connection through
/// `initializer` until SIGINT, SIGTERM, or a successor with the same `--hand-over`. Gives the exit
/// status.
int serve(int argc, char** argv, const std::string& description,
          const seine::Initializer& initializer, const std::vector<OwnFlag>& own_flags = {});

/// The same, with an initializer that `set_up` makes once the flags are read. That may throw.
int serve_with(
    int argc, char** argv, const std::string& description,
    const std::function<seine::Initializer(const seine::EventLoopGroup& workers)>& set_up,
    const std::vector<OwnFlag>& own_flags);

/// For a server of any kind that is bound: says where it listens, waits for SIGINT, SIGTERM or its
/// close, drains it, and shuts `workers` down.
void run_until_signal(const seine::Channel& server, seine::EventLoopGroup& workers);

}  // namespace examples
