// Writes messages to a channel, straight into its send queue where there is room.

#pragma once

#include "seine/redis/codec.hpp"

namespace seine::redis::detail {

void write_value(Context& ctx, const Value& value, Version version, Completion&& done);
void write_command(Context& ctx, const Command& command, Completion&& done);

}  // namespace seine::redis::detail
